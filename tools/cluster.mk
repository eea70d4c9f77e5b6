.PHONY: test-parallel test-slurm
test-parallel: $(BUILD)/kvsim ## shard a sweep with GNU parallel, and merge it
	@KVSIM=$(abspath $<) sh tests/cluster/parallel.sh

test-slurm: $(BUILD)/kvsim ## the same on a private single-node Slurm; needs root and Debian's Slurm
	@KVSIM=$(abspath $<) sh tests/cluster/slurm.sh
