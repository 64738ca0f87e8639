// Finds, and where it can installs, the programs that the tests and benchmarks need. Uses only Node's own modules.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = resolve(dirname(fileURLToPath(import.meta.url)), '..');
export const TOOLS = process.env.RUNLENS_TOOLS ?? join(homedir(), '.cache', 'runlens-dev');

const CODE_SERVER_VERSION = '4.114.0';
const SWIFTSHADER = ['/usr/lib/chromium', '/opt/google/chrome'].map((folder) =>
  join(folder, 'vk_swiftshader_icd.json'),
);

/**
 * Runs a program from the project's root, and ends this process if it fails.
 * @param {string} program
 * @param {string[]} args
 * @param {NodeJS.ProcessEnv} [env]
 */
export function run(program, args, env = {}) {
  const { status, error } = spawnSync(program, args, { cwd: ROOT, stdio: 'inherit', env: { ...process.env, ...env } });
  if (status !== 0) fail(`${program} ${args.join(' ')} failed${error ? `: ${error.message}` : ''}`);
}

/**
 * @param {string} message
 * @returns {never}
 */
export function fail(message) {
  console.error(message);
  process.exit(1);
}

/** @param {string[]} names */
export function onPath(...names) {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  const endings = process.platform === 'win32' ? ['.cmd', '.exe'] : [''];
  return names
    .flatMap((name) => folders.flatMap((folder) => endings.map((end) => join(folder, name + end))))
    .find(existsSync);
}

/**
 * A folder among the tools, which `fill` makes once. It appears only when it is complete, so builds may be interrupted
 * or run side by side.
 * @param {string} name
 * @param {(draft: string) => void} fill
 */
export function cached(name, fill) {
  const folder = join(TOOLS, name);
  if (existsSync(folder)) return folder;
  console.error(`Preparing ${folder}`);
  mkdirSync(dirname(folder), { recursive: true });
  const draft = mkdtempSync(`${folder}.draft-`);
  try {
    fill(draft);
    if (!existsSync(folder)) renameSync(draft, folder);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return folder;
}

/** Inside `npm pack` or a global install, the outer npm's flags are inherited and its output may be parsed. */
export function install() {
  const npm = process.env.npm_execpath;
  const args = ['ci', '--ignore-scripts', '--include=dev', '--no-dry-run', '--no-global', '--location=project'];
  const { status } = spawnSync(npm ? process.execPath : 'npm', [...(npm ? [npm] : []), ...args], {
    cwd: ROOT,
    stdio: ['ignore', process.stderr, process.stderr],
  });
  if (status !== 0) fail('npm ci failed');
}

export function build() {
  run(process.execPath, ['scripts/build.mjs']);
}

export function installAndBuild() {
  const installed = join(ROOT, 'node_modules', '.package-lock.json');
  if (!existsSync(installed) || statSync(installed).mtimeMs < statSync(join(ROOT, 'package-lock.json')).mtimeMs)
    install();
  build();
}

/**
 * Only as root on Debian and its kin.
 * @param {string[]} packages
 */
function installPackages(...packages) {
  if (!onPath('apt-get') || process.getuid?.() !== 0) return;
  run('apt-get', ['update', '-qq']);
  run('apt-get', ['install', '-y', '-qq', '--no-install-recommends', ...packages], {
    DEBIAN_FRONTEND: 'noninteractive',
  });
}

function slurmDaemons() {
  const [munged, slurmctld, slurmd] = ['munged', 'slurmctld', 'slurmd'].map(
    (name) => onPath(name) ?? [`/usr/sbin/${name}`].find(existsSync),
  );
  return munged && slurmctld && slurmd && onPath('sbatch') ? { munged, slurmctld, slurmd } : undefined;
}

/** Only CI calls it, since Debian's packages also enable system services. */
export function installSlurm() {
  if (!slurmDaemons()) installPackages('slurmctld', 'slurmd', 'slurm-client', 'munge');
}

/** Whether this machine has what the CUDA recorder is built with. */
export function canRecordCuda() {
  if (process.platform !== 'linux' || process.arch !== 'x64') return false;
  return Boolean(onPath('g++')) && spawnSync('python3', ['-m', 'pip', '--version']).status === 0;
}

export function installRecorderTools() {
  if (!canRecordCuda()) installPackages('g++', 'python3-pip');
}

/**
 * What the Slurm tests start, or undefined if they cannot. Slurm's daemons listen on the address of the machine's own
 * name, so either that is a loopback address or `launcher` gives them a name whose address is.
 */
export function findSlurm() {
  const daemons = slurmDaemons();
  if (!daemons) return undefined;
  const { stdout } = spawnSync('getent', ['ahostsv4', hostname()], { encoding: 'utf8' });
  const address = /^127\.\S+/.exec(stdout)?.[0];
  if (address) return { ...daemons, host: hostname().split('.')[0], address, launcher: [] };
  const launcher = ['unshare', '--uts', 'sh', '-c', 'hostname localhost && exec "$@"', 'sh'];
  if (spawnSync(launcher[0], [...launcher.slice(1), 'true']).status !== 0) return undefined;
  return { ...daemons, host: 'localhost', address: '127.0.0.1', launcher };
}

const NEEDS_CHROMIUM = 'Install Chromium (sudo apt-get install chromium libvulkan1), or set RUNLENS_CHROMIUM.';
const NEEDS_CODE_SERVER = 'Install code-server, or micromamba so that it can be installed for you.';
const CODE_SERVER = join(TOOLS, 'code-server');

/** Chromium drives the browser tests, and its SwiftShader stands in for a GPU. Either may be undefined. */
export function findChromium() {
  const find = () => process.env.RUNLENS_CHROMIUM ?? onPath('chromium', 'chromium-browser', 'google-chrome');
  const hasVulkan = () => String(spawnSync('ldconfig', ['-p']).stdout).includes('libvulkan.so.1');
  if (!(find() && hasVulkan())) installPackages('chromium', 'libvulkan1', 'fonts-dejavu-core');
  return { chromium: find(), swiftShader: process.env.RUNLENS_SWIFTSHADER ?? SWIFTSHADER.find(existsSync) };
}

export function ensureChromium() {
  const { chromium, swiftShader } = findChromium();
  return { chromium: chromium ?? fail(NEEDS_CHROMIUM), swiftShader };
}

const findCodeServer = () => [join(CODE_SERVER, 'bin', 'code-server')].find(existsSync) ?? onPath('code-server');
const findConda = () => onPath('micromamba', 'mamba', 'conda');

export function ensureCodeServer() {
  const found = findCodeServer();
  if (found) return found;
  const channel = ['--override-channels', '-c', 'conda-forge'];
  run(findConda() ?? fail(NEEDS_CODE_SERVER), [
    'create',
    '-y',
    '-q',
    '-p',
    CODE_SERVER,
    ...channel,
    `code-server=${CODE_SERVER_VERSION}`,
  ]);
  return join(CODE_SERVER, 'bin', 'code-server');
}

/** What the user has to do before tests can run in VS Code. The list is empty if the rest can be installed for them. */
export function stepsBeforeEditorTests() {
  return [
    ...(findChromium().chromium ? [] : [NEEDS_CHROMIUM]),
    ...((findCodeServer() ?? findConda()) ? [] : [NEEDS_CODE_SERVER]),
  ];
}

/** A virtual environment with PyTorch, for baselines and fixtures only. */
export function ensurePython() {
  const folder = join(TOOLS, 'python');
  const python = join(folder, process.platform === 'win32' ? 'Scripts/python.exe' : 'bin/python');
  const requirements = join(ROOT, 'test', 'tools', 'requirements.txt');
  const stamp = join(folder, 'requirements.txt');
  if (!existsSync(python))
    run(onPath('python3', 'python') ?? fail('Install Python 3.10 or later.'), ['-m', 'venv', folder]);
  if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== readFileSync(requirements, 'utf8')) {
    run(python, ['-m', 'pip', 'install', '-q', '-r', requirements]);
    writeFileSync(stamp, readFileSync(requirements));
  }
  return python;
}
