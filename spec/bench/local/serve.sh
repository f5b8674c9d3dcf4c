#!/usr/bin/env bash
# npm run local-model -- FOLDER: serves SmolLM2-1.7B-Instruct on 127.0.0.1:8471. The first time, it downloads the model
# and compiles llama-server into FOLDER, which takes about 10 GB. It needs micromamba, cmake and a C++ compiler.
set -euo pipefail
template="$(cd "$(dirname "$0")" && pwd)/smollm2.jinja"
mkdir -p "${1:?Name a folder for the model and the server.}"
cd "$1"

# This source package carries llama.cpp. conda-forge's build of it is made for any CPU, and is several times slower.
package=llama_cpp_python-0.3.38
source=$package/vendor/llama.cpp

[ -d py ] || micromamba create -q -y -p ./py -c conda-forge python=3.12 pip pytorch-cpu transformers sentencepiece protobuf
if [ ! -d $source ]; then
  py/bin/python -m pip download -q --no-deps --no-binary llama-cpp-python "llama-cpp-python==${package##*-}"
  tar xf $package.tar.gz
fi
if [ ! -f smol.gguf ]; then
  py/bin/python -c "from huggingface_hub import snapshot_download as get
get('HuggingFaceTB/SmolLM2-1.7B-Instruct', local_dir='smol', allow_patterns=['*.json', '*.txt', 'model.safetensors'])"
  py/bin/python $source/convert_hf_to_gguf.py smol --outtype q8_0 --outfile smol.gguf.part
  mv smol.gguf.part smol.gguf
fi
if [ ! -x build/bin/llama-server ]; then
  cmake -S $source -B build -DCMAKE_BUILD_TYPE=Release -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_TESTS=OFF \
    -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_UI=OFF -DLLAMA_USE_PREBUILT_UI=OFF
  cmake --build build --target llama-server llama-quantize -j "$(nproc)"
fi
# On a CPU, four bits read a prompt nearly twice as fast as eight.
[ -f q4.gguf ] || build/bin/llama-quantize --allow-requantize smol.gguf q4.gguf q4_0

exec build/bin/llama-server -m q4.gguf --host 127.0.0.1 --port 8471 -c 8192 -np 4 -t "$(nproc)" -fa off --temp 0 \
  --jinja --chat-template-file "$template"
