#!/bin/sh
# Runs examples/slurm/sweep.sh on a real Slurm of one node, and checks that its shards merge to the
# bytes of one process. KVSIM names the program. The cluster has its own key, state and network,
# which is loopback alone, so it neither sees nor disturbs a Slurm that the machine may have.
set -eu
PATH=$PATH:/usr/sbin:/sbin

if [ "${1:-}" != --isolated ]; then
    for tool in munged slurmctld slurmd sbatch ip unshare; do
        command -v "$tool" >/dev/null || {
            echo "no $tool: apt-get install munge slurmctld slurmd slurm-client iproute2" >&2
            exit 2
        }
    done
    [ "$(id -u)" -eq 0 ] || {
        echo "Slurm's node daemon needs root" >&2
        exit 2
    }
    exec unshare --net --uts sh "$0" --isolated
fi

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # the resolver wants an address beside 127.0.0.1

work=$(mktemp -d)
daemons=
finish() {
    status=$?
    [ "$status" -eq 0 ] || tail -n 20 "$work"/*.log >&2 || true
    for daemon in $daemons; do
        kill "$daemon" 2>/dev/null || true
        wait "$daemon" || true
    done
    rm -rf "$work"
    exit "$status"
}
trap finish EXIT
trap 'exit 1' INT TERM

# Starts a daemon, which is stopped before those that were started earlier.
start() {
    "$@" >"$work/$1.log" 2>&1 &
    daemons="$! $daemons"
}

await() {
    tries=300
    until "$@"; do
        tries=$((tries - 1))
        [ "$tries" -gt 0 ] || {
            echo "gave up waiting for: $*" >&2
            return 1
        }
        sleep 0.1
    done
}

node_is_idle() {
    [ "$(sinfo --noheader --format=%t 2>/dev/null)" = idle ]
}

chmod 755 "$work"
mkdir "$work/state" "$work/spool"
export SLURM_CONF="$work/slurm.conf"
cat >"$SLURM_CONF" <<END
ClusterName=kvsim
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=sweeps Nodes=localhost Default=YES
END

mungekey --create --keyfile="$work/munge.key"
start munged --foreground --key-file="$work/munge.key" --socket="$work/munge.socket" \
    --pid-file="$work/munged.pid" --seed-file="$work/munged.seed"
await test -S "$work/munge.socket"
start slurmctld -D
start slurmd -D -N localhost
await node_is_idle

set -- scenarios/examples/sweep.json --count 1000 --vary replicas=1..4 --vary rate=20,40,60
timeout 120 sbatch --wait --array=1-5 --output="$work/task-%a.log" \
    examples/slurm/sweep.sh 5 "$work/parts" "$@"
"$KVSIM" sweep "$@" --out "$work/whole.json" >/dev/null
"$KVSIM" merge "$work"/parts/part-*.json --out "$work/merged.json" >/dev/null
cmp "$work/whole.json" "$work/merged.json"
echo "$(sinfo --version): 5 array tasks merge to the bytes of one process"
