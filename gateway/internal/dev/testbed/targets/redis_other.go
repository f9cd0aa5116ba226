//go:build !linux

package targets

import "syscall"

func redisAttributes() *syscall.SysProcAttr { return nil }
