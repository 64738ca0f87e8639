/** What the runtime needs for CUDA besides the driver, and the makers' wheel that each can be taken from. */

/** Provider libraries work only with the very release of the runtime that they were built for. */
export const RUNTIME_VERSION = '1.31.1';
export const CUDA_MAJOR = 13;
/** The first NVIDIA driver that runs that CUDA. */
export const LEAST_DRIVER = 580;

export interface Wheel {
  project: string;
  version: string;
  file: string;
  bytes: number;
  sha256: string;
}

export interface Component {
  name: string;
  /** A folder holds the component if it has all of these. */
  libraries: string[];
  /** Further files that those load from beside themselves. */
  companions?: RegExp;
  wheel: Wheel;
}

function wheel(project: string, version: string, tags: string, bytes: number, sha256: string): Wheel {
  return { project, version, file: `${project.replaceAll('-', '_')}-${version}-${tags}.whl`, bytes, sha256 };
}

export const PROVIDER: Component = {
  name: 'ONNX Runtime CUDA provider',
  libraries: ['libonnxruntime_providers_cuda.so', 'libonnxruntime_providers_shared.so'],
  // Only libraries are taken from it, so its Python version does not matter.
  wheel: wheel(
    'onnxruntime-gpu',
    RUNTIME_VERSION,
    'cp311-cp311-manylinux_2_28_x86_64',
    255_560_985,
    'e26c475fe361b2015f45b4b824bd13f0bb20204e59b62814e6f0acd5f3d491a6',
  ),
};

export const CUDNN: Component = {
  name: 'cuDNN 9',
  libraries: ['libcudnn.so.9'],
  companions: /^libcudnn_\w+\.so\.9/,
  wheel: wheel(
    'nvidia-cudnn-cu13',
    '9.28.1.4',
    'py3-none-manylinux_2_27_x86_64',
    516_817_937,
    'a54f205b1db1f2895d99f398754db1369816f0569dd459731f925635cf7b65ec',
  ),
};

export const COMPONENTS: Component[] = [
  PROVIDER,
  {
    name: 'CUDA 13 runtime',
    libraries: ['libcudart.so.13'],
    wheel: wheel(
      'nvidia-cuda-runtime',
      '13.2.86',
      'py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64',
      2_323_576,
      '3498247680dfddce31bad102af7e3e26fc795342a3cac64722bb0fa95e7f60f0',
    ),
  },
  {
    name: 'cuBLAS 13',
    libraries: ['libcublas.so.13', 'libcublasLt.so.13'],
    wheel: wheel(
      'nvidia-cublas',
      '13.4.3.11',
      'py3-none-manylinux_2_27_x86_64',
      404_880_902,
      '56682374ec2a1c386b20308a834ebb346c438db29db143e6e75b70b1b0009eea',
    ),
  },
  {
    name: 'cuRAND 10',
    libraries: ['libcurand.so.10'],
    wheel: wheel(
      'nvidia-curand',
      '10.4.5.76',
      'py3-none-manylinux_2_27_x86_64',
      77_289_393,
      '7a1dc0a6779b2a2f16822b420f36b2c6b1e67efb9f498af913cd21a8acfda16b',
    ),
  },
  {
    name: 'NVRTC 13',
    libraries: ['libnvrtc.so.13'],
    companions: /^libnvrtc-builtins\.so\.13/,
    wheel: wheel(
      'nvidia-cuda-nvrtc',
      '13.2.86',
      'py3-none-manylinux2010_x86_64.manylinux_2_12_x86_64',
      47_018_468,
      '8111c5130e967b78222ea2124145f8efe9ce201b752b2579a2513100a53be1c5',
    ),
  },
  CUDNN,
];

export function isFileOf({ libraries, companions }: Component, name: string): boolean {
  return libraries.includes(name) || Boolean(companions?.test(name));
}

/** The runtime's Node binding is built with CUDA for no other platform. */
export function platformHasCuda(): boolean {
  return process.platform === 'linux' && process.arch === 'x64';
}
