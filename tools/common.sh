# shellcheck shell=bash
# What the scripts in this directory share. Source it.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(cd "$top" && realpath -m "${SNAPFS_BUILD:-build}")

# shellcheck disable=SC2034
product_packages=(
    gcc libc6-dev meson ninja-build pkgconf fuse3 bubblewrap
    libarchive-dev libcurl4-openssl-dev libexpat1-dev libfuse3-dev libgit2-dev libjansson-dev
    liblmdb-dev libmicrohttpd-dev libpcre2-dev libseccomp-dev libssl-dev libxxhash-dev libyaml-dev
    libzstd-dev zlib1g-dev
)

die() {
    echo "${0##*/}: $*" >&2
    exit 2
}

heading() {
    if [[ -t 1 ]]; then
        printf '\n\033[1m%s\033[0m\n' "$*"
    else
        printf '\n== %s\n' "$*"
    fi
}

# Prints the comment that the calling script opens with.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

# Shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Runs a command as nobody. Called by root. /dev/fuse may be root's alone, and nobody has no range
# of ids. So the command gets a node and ranges of its own in a private mount namespace, and the
# machine's stay as they are. It also gets a tmpfs at $SNAPFS_TEST_TMPFS, if that is set.
as_ordinary_user() {
    # shellcheck disable=SC2016
    unshare --mount sh -ec '
        nodes=$(mktemp -d)
        mount -t tmpfs none "$nodes"
        mknod -m 666 "$nodes/fuse" c 10 229
        mount --bind "$nodes/fuse" /dev/fuse
        echo nobody:1000000000:65536 >"$nodes/ranges"
        chmod 644 "$nodes/ranges"
        mount --bind "$nodes/ranges" /etc/subuid
        mount --bind "$nodes/ranges" /etc/subgid
        umount "$nodes"
        rmdir "$nodes"
        [ -z "${SNAPFS_TEST_TMPFS:-}" ] || mount -t tmpfs none "$SNAPFS_TEST_TMPFS"
        exec setpriv --reuid nobody --regid nogroup --clear-groups \
            env HOME=/nonexistent USER=nobody LOGNAME=nobody "$@"' sh "$@"
}

is_installed() {
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | sort -u) == installed ]]
}

install_packages() {
    local package missing=()
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Going on as if these were installed: $*" >&2
        return
    fi
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || command -v sudo >/dev/null ||
        die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    echo "Installing ${missing[*]}"
    # One broken source fails the update, though the packages may well come from another.
    quietly as_root apt-get update || true
    quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes \
        --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" ||
        die "cannot install ${missing[*]}"
}

# Tests and benchmarks start clusters of their own, so the package is told not to leave one running.
install_postgresql() {
    local settings=/etc/postgresql-common/createcluster.d
    if ! command -v apt-get >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null
    then
        return
    fi
    install_packages postgresql-common
    as_root mkdir -p "$settings"
    echo 'create_main_cluster = false' | as_root tee "$settings/snapfs.conf" >/dev/null
    local status=0
    (install_packages postgresql) || status=$?
    as_root rm "$settings/snapfs.conf"
    return "$status"
}

# configure DIRECTORY [MESON OPTION]...
configure() {
    local directory=$1
    shift
    if [[ ! -f $directory/build.ninja ]]; then
        quietly meson setup "$directory" "$top" "$@"
    elif (($#)); then
        quietly meson setup --reconfigure "$directory" "$top" "$@"
    fi
}

# Where AppArmor keeps user namespaces from programs without a profile, loads one for this
# snapfs-init. It lasts until the machine restarts.
allow_user_namespaces() {
    local setting=/proc/sys/kernel/apparmor_restrict_unprivileged_userns profile
    [[ -r $setting && $(<"$setting") == 1 ]] || return 0
    echo "Loading an AppArmor profile that lets $1 make user namespaces"
    profile=$(<"$top/tools/packaging/apparmor.in")
    as_root apparmor_parser --replace --skip-cache <<<"${profile//@INIT@/"$1"}" ||
        die "cannot load the profile; see docs/security.md"
}

# fusermount3 cannot unmount without this link, which a system without systemd may lack.
link_mount_table() {
    ((EUID != 0)) && [[ ! -e /etc/mtab ]] || return 0
    echo "Linking /etc/mtab to /proc/self/mounts"
    as_root ln -s ../proc/self/mounts /etc/mtab || die "cannot make /etc/mtab"
}

# Builds the programs in $build, with whatever options it has, and puts them first on PATH.
build_programs() {
    configure "$build" || die "cannot configure the build"
    quietly ninja --quiet -C "$build" snapfs snapfsd snapfs-init snapfs-serve || die "the build failed"
    allow_user_namespaces "$build/snapfs-init"
    link_mount_table
    PATH=$build:$PATH
}

# Prints the mount points below a directory, the deepest first.
mounts_below() {
    findmnt --list --noheadings --output TARGET | awk -v top="$1/" 'index($0, top) == 1' | sort -r
}

# Removes a scratch directory, with any mount that a dead daemon left in it.
remove_scratch() {
    local path
    mounts_below "$1" | while read -r path; do
        fusermount3 -uz "$path" || true
    done
    chmod -R u+rwX "$1" 2>/dev/null || true
    rm -rf --one-file-system "$1"
}
