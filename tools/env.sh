# shellcheck shell=bash
# Source this from bash to use what tools/setup installed:  . tools/env.sh

WEFT_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export WEFT_ROOT
export WEFT_CACHE=${WEFT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weft}
export WEFT_ENV=$WEFT_CACHE/env
export WEFT_PYTHON=$WEFT_ENV/python/bin/python
export WEFT_LAVAPIPE=$WEFT_ENV/native/vulkan/weft_lavapipe.json

# Adds a folder to the front of a search path, once.
weft_prepend() {
  local current=${!1:-}
  [[ ":$current:" == *":$2:"* ]] || export "$1=$2${current:+:$current}"
}

# These exist only where the machine lacks a usable tool of its own.
for weft_part in build-tools compiler rust node browser; do
  weft_prepend PATH "$WEFT_ENV/$weft_part/bin"
done
unset weft_part

# Offer our lavapipe beside the machine's GPUs, and hide the distribution's: old ones cut long loops short.
weft_prepend VK_ADD_DRIVER_FILES "$WEFT_LAVAPIPE"
export VK_LOADER_DRIVERS_DISABLE=${VK_LOADER_DRIVERS_DISABLE:-lvp_icd*}
# This folder holds only the Vulkan loader, for Dawn in Node.
weft_prepend LD_LIBRARY_PATH "$WEFT_ENV/native/vulkan"
# Mesa prints an error when this is unset.
export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-$WEFT_CACHE}

export EM_BINARYEN_ROOT=$WEFT_ENV/binaryen
export ORT_DISABLE_TELEMETRY=1

# A CMake list. base_dir makes paths relative, so that checkouts and build folders share compiled objects.
weft_ccache() { echo "$WEFT_ENV/ccache/bin/ccache;cache_dir=$WEFT_CACHE/ccache;base_dir=$WEFT_ROOT;depend_mode=true"; }

# Makes lavapipe the only driver, so that tests see the same device on every machine.
weft_pin_lavapipe() {
  if [[ -e $WEFT_LAVAPIPE ]]; then export VK_DRIVER_FILES=$WEFT_LAVAPIPE; fi
}
