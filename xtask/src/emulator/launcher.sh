# Runs PROGRAM ARGUMENT... on an emulated GPU. `cargo xtask` writes the variables above this text.
set -eu
program=$(command -v "${1:?name a program}") || { echo "$0: cannot find $1" >&2; exit 127; }
shift

export XE_EMULATOR="$model"
if $is_i915; then export XE_EMULATOR_I915=1; else unset XE_EMULATOR_I915; fi

# Intel's GPU driver is the only OpenCL runtime, so nothing can fall back on the CPU.
export OCL_ICD_VENDORS="$vendors/"
unset OCL_ICD_FILENAMES
# Debian 12's driver knows its cache by the second name.
export NEO_CACHE_DIR="${NEO_CACHE_DIR:-$cache}" cl_cache_dir="${NEO_CACHE_DIR:-$cache}"

# The emulator is named without its folder, because LD_PRELOAD cannot hold a space.
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$our_libraries"
export LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}libxe_emulator.so"

if [ -z "$dynamic_linker" ]; then
    LD_LIBRARY_PATH="$LD_LIBRARY_PATH:$driver_libraries" exec "$program" "$@"
fi

# This driver needs the C library that came with it, which works under its own dynamic linker alone.
# So the program's children do not get the GPU, unless they too are started by this script.
export ZLUDA_BUILD_HELPER="${ZLUDA_BUILD_HELPER-$relinked_zluda}"
if [ "$program" -ef "$zluda" ]; then
    exec "$relinked_zluda" "$@"
fi
exec "$dynamic_linker" --library-path "$LD_LIBRARY_PATH:$driver_libraries" "$program" "$@"
