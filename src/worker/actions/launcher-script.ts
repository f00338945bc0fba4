// The program of the launcher, a small process that starts the programs of commands for a worker. `launcher.ts` runs it.
//
// A fork takes time in proportion to the memory of the process that forks, so a worker needs several times as long as
// the launcher. The launcher can also call wait4, which Node cannot, and so learns what even the shortest program used.
// It is written in Perl, because most Linux systems have Perl and a shell can do none of this. It loads no module.

/** The numbers of the system calls that the script makes, in the order of its arguments. */
export const systemCalls: Partial<Record<NodeJS.Architecture, number[]>> = {
  x64: [61, 289, 14, 112, 292, 157],
  arm64: [260, 74, 135, 157, 24, 167],
};

/**
 * A request is its length in four bytes, and then fields that each end with a NUL. The script is constant, and users'
 * text reaches it only as such fields.
 *
 * - `start`, an id, three paths for the standard streams, the folder, the number of arguments, the arguments, and the
 *   variables. The answer is the line `started ID PID` or `failed ID ERRNO`.
 * - `forget` and the id of a process group that the worker has killed.
 *
 * When a program ends, the script writes `ended ID STATUS IS_GROUP_LEFT CPU_MICROSECONDS PEAK_KIB BLOCKS_WRITTEN`. When
 * its input ends, the worker is gone, and the script kills all the groups that are left.
 */
export const script = String.raw`
my ($wait4, $signalfd, $sigprocmask, $setsid, $dup3, $prctl, $probe) = map { $_ + 0 } @ARGV;
my ($SIG_SETMASK, $WNOHANG, $O_CLOEXEC, $PR_SET_PDEATHSIG, $SIGKILL, $SIGCHLD) = (2, 1, 0x80000, 1, 9, 17);
my ($all_signals, $no_signals, $child_signal) = map { pack "Q", $_ } ~0, 0, 1 << ($SIGCHLD - 1);
my (%id_by_pid, %groups, %starting, $variables, $input, $output, $watched);
$0 = "flyball-launcher";

sub answer { $output .= "@_\n" }

sub start {
  my ($id, $in, $out, $err, $folder, $count, @rest) = @_;
  my @argv = splice @rest, 0, $count;
  my $wanted = join "\0", @rest;
  ($variables, %ENV) = ($wanted, map { split /=/, $_, 2 } @rest) if $wanted ne $variables;
  my (@streams, $failure, $report, $pid);
  sysopen($streams[0], $in, 0) && sysopen($streams[1], $out, 1) && sysopen($streams[2], $err, 1)
    && pipe($failure, $report) && defined($pid = fork) or return answer "failed", $id, $! + 0;
  if (!$pid) {
    syscall $setsid;
    syscall $prctl, $PR_SET_PDEATHSIG, $SIGKILL;
    syscall $dup3, fileno $streams[$_], $_, 0 for 0 .. 2;
    syscall $sigprocmask, $SIG_SETMASK, $no_signals, 0, 8;
    chdir $folder and exec { $argv[0] } @argv;
    syswrite $report, $! + 0;
    exit 127;
  }
  close $_ for $report, @streams;
  ($id_by_pid{$pid}, $groups{$pid}, $starting{$pid}) = ($id, 1, $failure);
  vec($watched, fileno $failure, 1) = 1;
}

# A successful exec closes the pipe, so nothing is read.
sub confirm {
  my ($pid) = @_;
  my $failure = delete $starting{$pid} or return;
  vec($watched, fileno $failure, 1) = 0;
  sysread($failure, my $errno, 16) or return answer "started", $id_by_pid{$pid}, $pid;
  delete $groups{$pid};
  answer "failed", delete $id_by_pid{$pid}, $errno;
}

sub reap {
  my ($status, $usage) = ("\0" x 4, "\0" x 144);
  while ((my $pid = syscall $wait4, -1, $status, $WNOHANG, $usage) > 0) {
    confirm $pid;
    my $id = delete $id_by_pid{$pid} or next;
    my @used = unpack "q13", $usage;
    my $is_left = kill(0, -$pid) ? 1 : 0;
    delete $groups{$pid} if !$is_left;
    my $cpu = ($used[0] + $used[2]) * 1000000 + $used[1] + $used[3];
    answer "ended", $id, unpack("i", $status), $is_left, $cpu, @used[4, 12];
  }
}

# Signals are blocked and not ignored, because programs would inherit ignored signals.
syscall($sigprocmask, $SIG_SETMASK, $all_signals, 0, 8) == 0 or exit 1;
open my $exits, "<&=", syscall($signalfd, -1, $child_signal, 8, $O_CLOEXEC) or exit 1;
opendir my $descriptors, "/proc/$probe/fd" or exit 1;
closedir $descriptors;
-e "/proc/$probe/cwd" or exit 1;
answer "ready";

vec($watched, $_, 1) = 1 for 0, fileno $exits;
while (1) {
  syswrite STDOUT, $output if length $output;
  $output = "";
  select(my $ready = $watched, undef, undef, undef) > 0 or next;
  confirm $_ for grep { vec $ready, fileno $starting{$_}, 1 } keys %starting;
  if (vec $ready, fileno $exits, 1) {
    sysread $exits, my $signals, 1024;
    reap;
  }
  vec $ready, 0, 1 or next;
  sysread STDIN, $input, 65536, length $input or last;
  while (length($input) >= 4 && length($input) >= 4 + unpack("N", $input)) {
    my $request = substr $input, 0, 4 + unpack("N", $input), "";
    my ($verb, @fields) = unpack "x4 (Z*)*", $request;
    if ($verb eq "start") { start @fields } else { delete $groups{$fields[0]} }
  }
}
# A process that is still starting may not have its own group yet.
kill $SIGKILL, keys(%starting), map { -$_ } keys %groups;
`;
