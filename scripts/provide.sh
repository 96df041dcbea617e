# shellcheck shell=sh
# What the install scripts share. They set $home first.

# provide FOLDER INSTALLER PACKAGE...: the stamp is written last and lists the packages, so an
# interrupted or outdated installation is made again.
provide() {
    folder=${home:?}/$1 installer=$2
    shift 2
    if [ "$(cat "$folder/packages.txt" 2>/dev/null)" != "$*" ]; then
        echo "installing $*" >&2
        rm -rf "$folder"
        "$installer" "$folder" "$@" >&2
        echo "$*" >"$folder/packages.txt"
    fi
}

from_conda() { micromamba create --yes --quiet --channel conda-forge --prefix "$@"; }

from_pip() { python3 -m pip install --quiet --no-deps --target "$@"; }

# The package that holds the source of this Rust's standard library.
rust_source() { echo "rust-src=$(rustc --version | cut -d ' ' -f 2)"; }

# rust_sysroot FOLDER PACKAGE build|check TARGET: makes the standard library from its source, so that
# no rustup target is needed. Only this step uses unstable features; stable Rust uses the result.
rust_sysroot() {
    from_conda "$1/source" --no-deps "$2"
    RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zforce-unstable-if-unmarked CARGO_PROFILE_RELEASE_OPT_LEVEL=1 \
        cargo "$3" --quiet --release --locked --features backtrace --target "$4" \
        --manifest-path "$1/source/lib/rustlib/src/rust/library/sysroot/Cargo.toml" \
        --target-dir "$1/build"
    mkdir -p "$1/lib/rustlib/$4/lib"
    find "$1/build/$4/release/deps" \( -name '*.rlib' -o -name '*.rmeta' \) \
        -exec mv -t "$1/lib/rustlib/$4/lib" {} +
    rm -rf "$1/build"
}
