#!/usr/bin/env bash
# usage: mock-phone.sh COMMAND...
# Runs COMMAND with `adb` connected to a stand-in for an arm64 phone: Debian's real adbd, mksh and
# toybox as uid 2000, no /tmp, a noexec /sdcard, arm64 executables run by qemu as a Cortex-A55.
# It has no bionic, SELinux or /sys, and its speed means nothing.
# adbd has no authentication, so it lives in private namespaces that end with COMMAND.
# Needs Debian 12 on x86-64 and Linux 6.7 or later, and else says that it skips COMMAND.
# PHONE_DISK (512m) sizes /data/local/tmp.
set -eu
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ttrain-mock-phone
tools=$cache/tools

unpack_tools() {
    local mirror apt suite
    mirror=$(awk '/^URIs:/ {print $2; exit}' /etc/apt/sources.list.d/debian.sources)
    rm -rf "$cache"
    mkdir -p "$cache"/{lists/partial,debs} "$tools"
    for suite in bookworm bookworm-backports; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done >"$cache/sources.list"
    apt=(apt-get -qq -o Dir::State::Lists="$cache/lists" -o Dir::Cache="$cache" -o APT::Sandbox::User=root
         -o Dir::Etc::SourceList="$cache/sources.list" -o Dir::Etc::SourceParts=-)
    "${apt[@]}" update
    cd "$cache/debs"
    "${apt[@]}" download {adbd,adb,qemu-user,android-lib{base,boringssl,cutils,log,ziparchive}}/bookworm-backports \
        {libprotobuf32,libusb-1.0-0,libbrotli1,libbsd0,libmnl0,libbpf1,libelf1,iproute2,mksh,toybox}/bookworm
    for deb in *.deb; do dpkg -x "$deb" "$tools"; done
    # adbd also listens on vsock, which a network namespace may not confine: deny it that socket.
    cc -O2 -x c -o "$tools/no-vsock" - <<'C'
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_VSOCK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (argc < 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        return 125;
    execvp(argv[1], argv + 1);
    return 127;
}
C
}

build_phone() {
    mkdir -p "$phone"/{system/bin,data/local/tmp,sdcard,proc,dev/pts,lib64,usr/lib}
    cp "$tools/usr/lib/android-sdk/platform-tools/adbd" "$tools/bin/toybox" "$phone/system/bin/"
    cp "$tools/bin/mksh" "$phone/system/bin/sh"
    ldd "$phone"/system/bin/* | awk '/=> \// {print $3}' | sort -u | xargs cp -L -t "$phone/usr/lib"
    cp -L /lib64/ld-linux-x86-64.so.2 "$phone/lib64/"
    ln -s system/bin "$phone/bin"
    for applet in $("$tools/bin/toybox"); do
        [ -e "$phone/system/bin/$applet" ] || ln -s toybox "$phone/system/bin/$applet"
    done
    rm -f "$phone/system/bin/getprop"
    cat >"$phone/system/bin/getprop" <<'SH'
#!/system/bin/sh
case $1 in
ro.product.cpu.abi | ro.product.cpu.abilist) echo arm64-v8a ;;
ro.product.model) echo mock-phone ;;
ro.build.version.sdk) echo 34 ;;
*) echo ;;
esac
SH
    chmod +x "$phone/system/bin/getprop"
    for node in null zero urandom; do
        touch "$phone/dev/$node"
        mount --bind "/dev/$node" "$phone/dev/$node"
    done
    ln -s pts/ptmx "$phone/dev/ptmx"
    mount --rbind "$phone" "$phone"
    mount -t proc none "$phone/proc"
    mount -t devpts -o newinstance,ptmxmode=666 none "$phone/dev/pts"
    mount -t tmpfs -o "size=${PHONE_DISK:-512m}" none "$phone/data/local/tmp"
    mount -t tmpfs -o noexec none "$phone/sdcard"
    mount -o remount,bind,ro "$phone"
}

skip() {
    echo "skipped: the mock phone needs $1" >&2
    exit 0
}

namespaces=(unshare --user --map-root-user --net --mount --pid --fork --kill-child --mount-proc)
if [ -z "${INSIDE_MOCK_PHONE:-}" ]; then
    [ "$(uname -m)" = x86_64 ] || skip "an x86-64 host"
    grep -qs bookworm /etc/apt/sources.list.d/debian.sources || skip "Debian 12's packages"
    "${namespaces[@]}" true || skip "a kernel that allows user namespaces"
    "${namespaces[@]}" mount -t binfmt_misc none /mnt ||
        skip "a private binfmt_misc, which came with Linux 6.7"
    [ -x "$tools/no-vsock" ] || (unpack_tools >&2)
    INSIDE_MOCK_PHONE=1 exec "$tools/no-vsock" "${namespaces[@]}" "$0" "$@"
fi

run=$cache/run phone=$cache/run/root
libraries=$tools/usr/lib/x86_64-linux-gnu/android:$tools/usr/lib/x86_64-linux-gnu
mkdir -p "$run"
mount -t tmpfs none "$run"
mkdir "$run"/{bin,binfmt,home}
LD_LIBRARY_PATH=$libraries "$tools/bin/ip" link set lo up
LD_LIBRARY_PATH=$libraries build_phone

# This binfmt_misc is private to the namespace; the F flag lets qemu stay outside the phone's root.
mount -t binfmt_misc none "$run/binfmt"
printf '%s' ':arm64:M::\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00' \
    ':\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff' \
    ":$tools/usr/bin/qemu-aarch64:F" >"$run/rule"
cat "$run/rule" >"$run/binfmt/register"

env -i --default-signal PATH=/system/bin TMPDIR=/data/local/tmp QEMU_CPU=cortex-a55 ADBD_PORT=5555 \
    "$(command -v unshare)" --map-user=2000 --map-group=2000 --root="$phone" --wd=/ \
    /system/bin/adbd >"$run/adbd.log" 2>&1 &

cat >"$run/bin/adb" <<SH
#!/bin/sh
HOME=$run/home TMPDIR=$run/home LD_LIBRARY_PATH=$libraries exec $tools/usr/lib/android-sdk/platform-tools/adb "\$@"
SH
chmod +x "$run/bin/adb"
export ADB_MDNS=0 ADB_EMU=0 ADB_USB=0 PATH=$run/bin:$PATH
adb start-server 2>/dev/null
for _ in $(seq 50); do
    adb connect 127.0.0.1:5555 | grep -q '^connected' && break
    sleep 0.1
done
timeout 10 adb wait-for-device || { cat "$run/adbd.log" >&2; exit 1; }
"$@"
