#!/usr/bin/env bash
# Runs a shell command on an emulated CPU with AVX-512, which qemu does not have: Bochs, as a
# Skylake-X, boots Debian's kernel into a memory file system that holds busybox and each FILE.
#
#   emulate.sh WORK COMMAND FILE...
#
# WORK keeps the kernel, the boot image and the logs. A FILE is a file or folder; it appears under
# its base name in the command's working directory, and a program brings its shared libraries.
# Prints the command's output and exits with its status. The guest has no network.
set -euo pipefail

work=$1 command=$2
shift 2
mkdir -p "$work"
work=$(realpath "$work")
root=$work/root
disc=$work/disc

# Unpacked, never installed: this machine's own boot files stay as they are.
fetch_kernel() (
    cd "$work"
    package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2}')
    apt-get -qq download "$package"
    dpkg-deb --fsys-tarfile "$package"_*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz.part
    rm "$package"_*.deb
    mv vmlinuz.part vmlinuz
)

copy_libraries() {
    { ldd "$1" 2>/dev/null || true; } | awk '{for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i}' |
        xargs -r cp -L --parents -t "$root"
}

make_root() {
    rm -rf "$root"
    mkdir -p "$root"/{bin,dev,proc,sys,tmp,work}
    cp /bin/busybox "$root/bin/"
    copy_libraries /bin/busybox
    for file; do
        cp -RL "$file" "$root/work/"
        copy_libraries "$file"
    done
    printf '%s\n' "$command" >"$root/command"
    # The second serial port carries the output and the third the status. Closing one drains it.
    cat >"$root/init" <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mkdir /dev/shm
stty -F /dev/ttyS1 115200 raw
stty -F /dev/ttyS2 115200 raw
cd /work
{ sh /command </dev/null 2>&1; echo $? >/status; } | cat >/dev/ttyS1
cat /status >/dev/ttyS2
poweroff -f
END
    chmod +x "$root/init"
}

make_disc() {
    mkdir -p "$disc"
    cp "$work/vmlinuz" /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 \
        "$disc/"
    (cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$disc/initrd"
    # Bochs 2.7 misreports the size of the compacted register save area, and Linux would then turn
    # AVX off altogether: hide XSAVEC (321) and XSAVES (323). The rest shortens the boot.
    cat >"$disc/isolinux.cfg" <<'END'
default linux
label linux
kernel vmlinuz
append initrd=initrd console=ttyS0,115200 quiet clearcpuid=321,323 mitigations=off cryptomgr.notests nokaslr
END
    genisoimage -quiet -o "$work/boot.iso" -b isolinux.bin -no-emul-boot -boot-load-size 4 \
        -boot-info-table "$disc"
}

boot() (
    cd "$work"
    rm -f console output status
    cat >bochsrc <<'END'
cpu: model=corei7_skylake_x, ips=200000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/bochs/VGABIOS-lgpl-latest
display_library: term
sound: driver=dummy
speaker: enabled=0
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=file, dev=output
com3: enabled=1, mode=file, dev=status
log: bochs.log
panic: action=fatal
END
    # Debian's Bochs starts in its debugger, and always exits with a failure at power-off.
    echo continue | TERM=vt100 timeout --foreground -s KILL "${TIME_LIMIT:-1h}" \
        bochs -q -f bochsrc >screen 2>&1 || true
)

[[ -f $work/vmlinuz ]] || fetch_kernel
make_root "$@"
make_disc
boot
[[ ! -f $work/output ]] || cat "$work/output"
if [[ ! -s $work/status ]]; then
    echo "the emulated machine did not finish; see console, screen and bochs.log in $work" >&2
    exit 1
fi
exit "$(<"$work/status")"
