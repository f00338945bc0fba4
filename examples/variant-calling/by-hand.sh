#!/usr/bin/env bash
# The same programs as variants.ts, on the samples of samples.csv. Writes by-hand.vcf in the current folder.
set -euo pipefail
examples=/usr/share/doc/bowtie2/examples

align() {
  bwa mem -v 1 -R "@RG\tID:$1\tSM:$1" reference.fa "${@:2}" |
    samtools fixmate -m - - | samtools sort -u - | samtools markdup - "$1.bam"
}

gzip -dc $examples/reference/lambda_virus.fa.gz > reference.fa
bwa index reference.fa
align paired $examples/reads/reads_1.fq.gz $examples/reads/reads_2.fq.gz
align long $examples/reads/longreads.fq.gz
bcftools mpileup -Ou -f reference.fa paired.bam long.bam | bcftools call -mv --ploidy 1 |
  bcftools view -i 'QUAL>=30' > by-hand.vcf
