// Puts the labels of the tasks that the builder adds to a block into users' words. This file imports nothing, so that
// the dashboard can use it.

/**
 * If the label is that of a task which carries out an option of a block, says so in users' words, such as
 * `the until function of "pages[2]"`. The builder names such a task after its block: `pages[2]/pages (until)`.
 */
export function describeRoleTask(label: string): string | undefined {
  if (label === "(onFailure)") return "the onFailure function";
  const [, scope, , role] = /^((?:.*\]\/)?(.+)\[\d+(?::.*)?\])\/\2 \((key|until|pause)\)$/s.exec(label) ?? [];
  return role && (role === "pause" ? `the pause after "${scope}"` : `the ${role} function of "${scope}"`);
}
