package testcluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	etcdModule  = "go.etcd.io/etcd/server/v3"
	etcdRelease = "v3.6.5" // the one that kubeadm installs with this Kubernetes
)

// buildEtcd works in a throwaway module, since `go install` refuses one that has replace lines.
func (i installer) buildEtcd(ctx context.Context, path string) error {
	_, _ = fmt.Fprintf(i.progress, "building etcd %s into %s\n", etcdRelease, i.cache)
	module, err := os.MkdirTemp(i.cache, "building-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(module) }()
	for _, args := range [][]string{{"mod", "init", "throwaway"}, {"get", etcdModule + "@" + etcdRelease}, {"build", "-trimpath", "-o", "etcd", etcdModule}} {
		step := exec.CommandContext(ctx, "go", args...)
		step.Dir, step.Env = module, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-mod=mod")
		if output, err := step.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot provide etcd: %s: %w\n%s\nPut etcd 3.5.13 or later on PATH", step, err, output)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.Rename(filepath.Join(module, "etcd"), path)
}
