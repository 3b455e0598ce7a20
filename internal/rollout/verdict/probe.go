package verdict

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// unmetProbe says what a running container has yet to do to be ready.
func unmetProbe(pod *corev1.Pod, status corev1.ContainerStatus) string {
	started := status.Started != nil && *status.Started
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		switch {
		case container.Name != status.Name:
		case container.StartupProbe != nil && !started:
			return "has not passed its startup probe: " + describeProbe(container.StartupProbe)
		case container.ReadinessProbe != nil:
			return "has not passed its readiness probe: " + describeProbe(container.ReadinessProbe)
		}
	}
	return "is still running"
}

func describeProbe(probe *corev1.Probe) string {
	switch {
	case probe.HTTPGet != nil:
		return fmt.Sprintf("HTTP GET %s on port %s", probe.HTTPGet.Path, probe.HTTPGet.Port.String())
	case probe.TCPSocket != nil:
		return "TCP port " + probe.TCPSocket.Port.String()
	case probe.GRPC != nil:
		return fmt.Sprintf("gRPC on port %d", probe.GRPC.Port)
	case probe.Exec != nil:
		return "exec " + oneLine(strings.Join(probe.Exec.Command, " "))
	}
	return "of an unknown type"
}
