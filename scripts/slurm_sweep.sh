#!/usr/bin/env bash
# Starts a single-node Slurm of its own, runs a 2 x 3 sweep through it, interrupts two jobs halfway
# (one by `scontrol requeue`, one by the pre-emption signal), and checks that all six finish.
#
# Run it as root on a machine that has no other Slurm, with ris-jax[cluster] on the PATH:
#   apt-get install slurmctld slurmd slurm-client munge
#   scripts/slurm_sweep.sh
set -euo pipefail

work=$(mktemp -d)
chmod 755 "$work"
host=$(hostname -s)
export SLURM_CONF=$work/slurm.conf
daemons=()
stop() {
  scancel --name ris-jax || true
  kill "${daemons[@]}" ${sweep:+"$sweep"} 2>/dev/null || true
}
trap stop EXIT

mkdir "$work/state" "$work/spool"
cat > "$SLURM_CONF" <<CONF
ClusterName=ris-jax
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
KillWait=10
NodeName=$host NodeAddr=127.0.0.1 CPUs=${SLOTS:-2}
PartitionName=debug Nodes=ALL Default=YES State=UP
CONF

mungekey --create --keyfile "$work/munge.key"
munged --foreground --force --socket "$work/munge.socket" --key-file "$work/munge.key" \
  --pid-file "$work/munged.pid" --seed-file "$work/munge.seed" 2> "$work/munged.log" &
daemons+=($!)
until [ -S "$work/munge.socket" ]; do sleep 0.2; done
slurmctld -D > "$work/slurmctld.log" 2>&1 &
daemons+=($!)
slurmd -D > "$work/slurmd.log" 2>&1 &
daemons+=($!)
timeout 60 sh -c 'until sinfo --noheader --states idle 2>/dev/null | grep -q idle; do sleep 1; done' ||
  { echo "Slurm did not start; see the logs in $work" >&2; exit 1; }

ris-jax train -m cluster=slurm cluster.partition=debug cluster.time_minutes=30 \
  scenario.power_dbm=30,45 seed=0,1,2 scenario.elements=8 scenario.antennas=4 \
  steps=128000 eval_every=12800 samples=64 'methods=[ao]' "out=$work/sweep" &
sweep=$!

# Prints the id of array task $1 once its log shows that it is halfway.
halfway() {
  until log=$(grep -ls 'step  *64,000' "$work"/sweep/.submitit/*_"$1"/*.err); do
    kill -0 "$sweep" || exit 1
    sleep 0.1
  done
  basename "$(dirname "$log")"
}
first=$(halfway 0)
scontrol requeue "$first"
second=$(halfway 3)
# The job may requeue itself before scancel has its answer, and scancel then keeps trying.
timeout 3 scancel --signal USR2 "$second" || true

# Slurm holds a requeued job back for two minutes unless it is told otherwise.
while kill -0 "$sweep" 2>/dev/null; do
  for job in "$first" "$second"; do scontrol update "JobId=$job" StartTime=now 2>/dev/null || true; done
  sleep 3
done
wait "$sweep"

for job in "$first" "$second"; do
  echo "job $job: $(grep -h 'resuming at step' "$work/sweep/.submitit/$job"/*.err)"
  grep -q 'resuming at step' "$work/sweep/.submitit/$job"/*.err
done
ris-jax report "runs=$work/sweep"
finished=$(find "$work/sweep" -name result.json | wc -l)
echo "$finished of 6 jobs finished in $work/sweep"
[ "$finished" -eq 6 ]
