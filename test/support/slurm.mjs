import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findSlurm } from '../../scripts/machine.mjs';

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/** One node that claims four CPUs, no accounting, and a partition `closed` whose jobs stay pending. */
function configuration({ host, address }, folder, [controllerPort, nodePort], extra) {
  const { username } = userInfo();
  return `
ClusterName=test
SlurmctldHost=${host}(${address})
SlurmctldPort=${controllerPort}
SlurmdPort=${nodePort}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=${username}
SlurmdUser=${username}
AuthInfo=socket=${folder}/munge.socket,cred_expire=5
StateSaveLocation=${folder}/state
SlurmdSpoolDir=${folder}/spool
SlurmctldPidFile=${folder}/slurmctld.pid
SlurmdPidFile=${folder}/slurmd.pid
SlurmctldLogFile=${folder}/slurmctld.log
SlurmdLogFile=${folder}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
${extra.join('\n')}
NodeName=node1 NodeHostname=${host} NodeAddr=${address} CPUs=4 RealMemory=8000
PartitionName=main Nodes=node1 Default=YES State=UP
PartitionName=closed Nodes=node1 State=DOWN
`;
}

/** Real Slurm on loopback, with its own munge, and all its state in a temporary folder. */
export async function startSlurm(...extra) {
  const programs = findSlurm();
  const folder = mkdtempSync(join(tmpdir(), 'runlens-slurm-'));
  chmodSync(folder, 0o755);
  for (const name of ['state', 'spool']) mkdirSync(join(folder, name));
  writeFileSync(join(folder, 'munge.key'), randomBytes(128), { mode: 0o600 });
  writeFileSync(join(folder, 'slurm.conf'), configuration(programs, folder, await freePorts(2), extra));
  const env = { SLURM_CONF: join(folder, 'slurm.conf') };
  const options = { env: { ...process.env, ...env } };
  const ask = (program, ...args) => execFileSync(program, args, { ...options, encoding: 'utf8', stdio: 'pipe' }).trim();

  const daemons = [];
  const start = (...command) => {
    const [program, ...args] = [...programs.launcher, ...command];
    daemons.push(spawn(program, args, { ...options, stdio: 'ignore' }));
  };
  const killAll = () => daemons.forEach((daemon) => daemon.kill('SIGKILL'));
  process.once('exit', killAll);
  const until = async (what, isSo) => {
    for (let tries = 0; !isSo(); tries++) {
      if (tries < 300 && daemons.every(({ exitCode }) => exitCode === null)) await sleep(200);
      else {
        killAll();
        const logs = ['munged', 'slurmctld', 'slurmd'].map((name) => join(folder, `${name}.log`)).filter(existsSync);
        throw new Error(
          `Slurm: waited in vain for ${what}\n${logs.map((log) => readFileSync(log, 'utf8')).join('\n')}`,
        );
      }
    }
  };

  const files = {
    socket: 'munge.socket',
    'key-file': 'munge.key',
    'pid-file': 'munged.pid',
    'seed-file': 'munge.seed',
  };
  const flags = Object.entries({ ...files, 'log-file': 'munged.log' }).map(
    ([flag, name]) => `--${flag}=${folder}/${name}`,
  );
  start(programs.munged, '--force', '--foreground', ...flags);
  await until('munged', () => existsSync(join(folder, 'munge.socket')));
  start(programs.slurmctld, '-D');
  start(programs.slurmd, '-D', '-N', 'node1');
  await until('an idle node', () => ask('sinfo', '--noheader', '--partition=main', '--format=%T') === 'idle');
  return {
    env,
    ask,
    folder,
    pids: daemons.map(({ pid }) => pid),
    async stop() {
      ask('scancel', `--user=${userInfo().uid}`);
      await until('the jobs to end', () => ask('squeue', '--noheader') === '');
      killAll();
      await Promise.all(daemons.map((daemon) => once(daemon, 'exit')));
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
