/** Which Python package indexes the user's pip or uv would ask, read from their settings. */
import { homedir } from 'node:os';
import { join } from 'node:path';
import { inputError } from '../../base/errors';
import { sitePackagesOf, textIfThere } from '../../cuda/pythonEnvironments';
import { fromEnvironment } from '../../files/folders';
import { statOf } from '../../files/read';

/** Later ones win. */
const SECTIONS = ['global', 'install'];

/** Python's INI dialect: "=" or ":", and values that go on in more deeply indented lines. Keys are `section.name`. */
export function readPipConfig(text: string): Map<string, string> {
  const values = new Map<string, string>();
  let section = '';
  let open: { key: string; indent: number } | undefined;
  for (const line of text.split(/\r\n?|\n/)) {
    const content = line.trim();
    if (!content || /^[#;]/.test(content)) continue;
    const indent = line.search(/\S/);
    const separator = content.search(/[=:]/);
    if (open && indent > open.indent) values.set(open.key, `${values.get(open.key)} ${content}`.trim());
    else if (content.startsWith('[')) [section, open] = [content.slice(1, content.indexOf(']')), undefined];
    else if (separator > 0) {
      open = { key: `${section}.${content.slice(0, separator).trim().toLowerCase().replaceAll('_', '-')}`, indent };
      values.set(open.key, content.slice(separator + 1).trim());
    }
  }
  return values;
}

/** In pip's order: later ones win. */
function configFiles(environment: string | undefined): string[] {
  const named = fromEnvironment('PIP_CONFIG_FILE');
  if (named === '/dev/null') return [];
  const system = (fromEnvironment('XDG_CONFIG_DIRS') ?? '/etc/xdg').split(':').map((folder) => join(folder, 'pip'));
  const user = [join(homedir(), '.pip'), join(fromEnvironment('XDG_CONFIG_HOME') ?? join(homedir(), '.config'), 'pip')];
  const folders = [...system, '/etc', ...(named && statOf(named) ? [] : user), ...(environment ? [environment] : [])];
  return [...folders.map((folder) => join(folder, 'pip.conf')), ...(named ? [named] : [])];
}

/** The index that an installed pip uses when nothing is configured. */
function defaultOfPip(environments: string[]): string | undefined {
  for (const site of environments.flatMap(sitePackagesOf)) {
    const source = textIfThere(join(site, 'pip', '_internal', 'models', 'index.py'));
    const root = /^PyPI = PackageIndex\(\s*["']([^"']+)["']/m.exec(source)?.[1];
    if (root) return `${root.replace(/\/$/, '')}/simple`;
  }
  return undefined;
}

/** Without the password or token that the address may hold. */
export function indexLabel({ origin, pathname }: URL): string {
  return origin + pathname;
}

function webAddress(text: string): URL | undefined {
  return URL.canParse(text) && /^https?:$/.test(new URL(text).protocol) ? new URL(text) : undefined;
}

/** The indexes to try, in order. Checksums are pinned, so an index need not be trusted. */
export function packageIndexes(chosen: string | undefined, environments: string[]): URL[] {
  if (chosen) {
    const address = webAddress(chosen.trim());
    if (address) return [address];
    throw inputError(
      'The package index',
      'it is not an http or https address',
      'Use the same URL that you would give pip',
    );
  }
  const config = new Map(configFiles(environments[0]).flatMap((file) => [...readPipConfig(textIfThere(file))]));
  const configured = (name: string): string | undefined =>
    SECTIONS.map((section) => config.get(`${section}.${name}`)).findLast(Boolean);
  const main =
    ['PIP_INDEX_URL', 'UV_DEFAULT_INDEX', 'UV_INDEX_URL'].map(fromEnvironment).find(Boolean) ??
    configured('index-url') ??
    defaultOfPip(environments);
  const extra = fromEnvironment('PIP_EXTRA_INDEX_URL') ?? configured('extra-index-url');
  return `${main ?? ''} ${extra ?? ''}`.split(/\s+/).flatMap((text) => webAddress(text) ?? []);
}
