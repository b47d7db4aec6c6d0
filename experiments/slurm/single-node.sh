#!/usr/bin/env bash
# single-node.sh COMMAND...
# Runs a command beside a one-node Slurm of its own, and then removes that. As root, on Debian 12,
# after `apt-get install slurm-wlm munge iproute2`.
#
# It has its own network with only a loopback, and its own host name, key and state, so it neither
# listens on the machine's addresses nor touches a Slurm that is installed.
set -euo pipefail
if [ -z "${BESTOFN_SLURM_INSIDE:-}" ]; then
    BESTOFN_SLURM_INSIDE=1 exec unshare --net --uts "$0" "$@"
fi
ip link set lo up
# Slurm resolves no name on a host whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost

state=$(mktemp -d)
chmod 755 "$state"
mkdir "$state/ctld" "$state/d"
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=trial
SlurmctldHost=localhost(127.0.0.1)
AuthType=auth/munge
AuthInfo=socket=$state/munge.socket,cred_expire=10
SlurmUser=root
StateSaveLocation=$state/ctld
SlurmdSpoolDir=$state/d
SlurmctldPidFile=$state/ctld.pid
SlurmdPidFile=$state/d.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
END
echo CgroupPlugin=cgroup/v1 >"$state/cgroup.conf"

daemons=()
trap 'kill "${daemons[@]}" 2>/dev/null; wait; rm -rf "$state"' EXIT
start() {
    "$@" >"$state/$1.log" 2>&1 &
    daemons+=($!)
}
mungekey --create --keyfile "$state/munge.key"
start munged --foreground --force --socket "$state/munge.socket" --key-file "$state/munge.key" \
    --pid-file "$state/munge.pid" --seed-file "$state/munge.seed"
sleep 1
start slurmctld -D
start slurmd -D
for _ in $(seq 60); do
    [ "$(sinfo --noheader --partition main --format %t 2>/dev/null)" = idle ] && { "$@"; exit; }
    sleep 1
done
tail "$state"/*.log >&2
exit 1
