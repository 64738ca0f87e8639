import AdmZip from 'adm-zip';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runtimePlatforms } from '../../scripts/runtime.mjs';
import { CUDA_13 } from '../../src/cuda/builds';
import { platformHasCuda } from '../../src/cuda/components';
import { startEditor } from '../support/codeServer.mjs';
import { copySample, ROOT, runCli, scratchFolder } from '../support/helpers';
import { startMockIndex, withTinyWheel } from '../support/mockIndex';
import { listingOf, pathWithCards } from '../support/standInGpus';
import { workbench } from '../support/workbench.mjs';

const fileOf = (target) => join(ROOT, 'dist', `runlens-${target}.vsix`);

function contentOf(target) {
  const zip = new AdmZip(fileOf(target));
  return {
    names: zip.getEntries().map(({ entryName }) => entryName),
    platform: /TargetPlatform="(.*?)"/.exec(zip.readAsText('extension.vsixmanifest'))?.[1],
    manifest: JSON.parse(zip.readAsText('extension/package.json')),
  };
}

async function open(vsix, folder, settings) {
  const editor = await startEditor({ home: scratchFolder(), vsix, settings });
  onTestFinished(() => editor.stop());
  await editor.open(folder);
  const ui = workbench(editor);
  await ui.item('grpo-beta-0').waitFor();
  return { ui, page: editor.page };
}

test.each(runtimePlatforms())('the VSIX for %s holds its own binaries and no others', (target) => {
  const { names, platform } = contentOf(target);
  const own = `extension/dist/node_modules/onnxruntime-node/bin/napi-v6/${target.replace('-', '/')}/`;
  const binaries = names.filter((name) => /\.(node|dll|dylib|so[\d.]*)$/.test(name));
  expect(platform).toBe(target);
  expect(binaries).toContain(`${own}onnxruntime_binding.node`);
  expect(binaries.filter((name) => /onnxruntime(\.1\.dylib|\.so\.1|\.dll)$/.test(name))).toHaveLength(1);
  const forCuda12 = `${own.replace('onnxruntime-node', 'onnxruntime-node-cuda12')}onnxruntime_binding.node`;
  expect(binaries.filter((name) => !name.startsWith(own))).toEqual(target === 'linux-x64' ? [forCuda12] : []);
});

test('the VSIX without scoring says so, and shows logs and saved results', async () => {
  const { names, platform, manifest } = contentOf('no-scoring');
  expect([platform, names.filter((name) => /onnxruntime|scorer/.test(name))]).toEqual([undefined, []]);
  expect(manifest.description).toMatch(/cannot score/);

  const sample = copySample();
  await runCli(['kl', 'grpo-beta-0/checkpoint-160', '--on-task', 'sets/on-task-addition.jsonl'], { cwd: sample });
  const { ui } = await open(fileOf('no-scoring'), sample);
  await ui.rightClick('grpo-beta-0', 'Compute KL vs reference');
  await ui.notification('Scoring is not available').waitFor();
  await ui.rightClick('grpo-beta-0', 'Open run metrics and KL');
  await ui.view
    .getByRole('columnheader', { name: /reward/ })
    .first()
    .waitFor();
  await ui.view.getByRole('tab', { name: /KL/ }).first().click();
  await ui.view.getByText('0.1694').first().waitFor();
  await ui.screenshot('without scoring');
});

test.skipIf(!platformHasCuda())('setting up CUDA asks before it downloads, and checks what arrives', async () => {
  const index = await startMockIndex(CUDA_13.components.map((component) => withTinyWheel(component)));
  const { ui, page } = await open(join(ROOT, 'dist/runlens.vsix'), copySample(), {
    'runlens.cuda.indexUrl': index.url,
  });
  await ui.command('RunLens: Set up CUDA');
  const dialog = page.locator('.monaco-dialog-box');
  await dialog.getByText(`download ${CUDA_13.provider.wheel.project}`).waitFor();
  await ui.screenshot('set up CUDA');
  expect(index.requests).toEqual([]);
  await dialog.getByRole('button', { name: 'Download' }).click();
  await ui.notification('smaller than expected').waitFor();
});

test.skipIf(!platformHasCuda())(
  'a driver that is too old is offered no download, unless a version is chosen',
  async () => {
    vi.stubEnv('PATH', pathWithCards(listingOf({ driver: '520.61.05' })));
    // Or the editor would ask a login shell for another PATH.
    vi.stubEnv('VSCODE_CLI', '1');
    onTestFinished(() => vi.unstubAllEnvs());
    const { ui, page } = await open(join(ROOT, 'dist/runlens.vsix'), copySample());
    await ui.command('RunLens: Set up CUDA');
    const dialog = page.locator('.monaco-dialog-box');
    await dialog.getByText('The NVIDIA driver version is 520.61.05, but CUDA 12 needs 525 or later').waitFor();
    await ui.screenshot('CUDA cannot run');
    expect(await dialog.getByRole('button', { name: 'Download' }).count()).toBe(0);

    await dialog.getByRole('button', { name: 'Choose the version' }).click();
    await ui.question(/machines that will score/);
    await ui.prompt.getByText('CUDA 12').click();
    await dialog.getByText('download onnxruntime-gpu 1.26.0').waitFor();
    await ui.screenshot('set up CUDA 12');
  },
);
