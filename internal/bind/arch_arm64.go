package bind

import "golang.org/x/sys/unix"

const arch = unix.AUDIT_ARCH_AARCH64
