#!/usr/bin/env bash
# The same commands as variants.ts, on all reads at once. Writes by-hand.vcf in the current folder.
set -euo pipefail
examples=/usr/share/doc/bowtie2/examples

gzip -dc $examples/reference/lambda_virus.fa.gz > reference.fa
bwa index reference.fa
bwa mem -v 1 -I 215,85 reference.fa $examples/reads/reads_1.fq.gz $examples/reads/reads_2.fq.gz | samtools sort - > sorted.bam
bcftools mpileup -Ou -f reference.fa sorted.bam | bcftools call -mv --ploidy 1 > by-hand.vcf
