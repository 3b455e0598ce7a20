package harness

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kdeploy/kdeploy/test/support/simnode/script"
)

// MissingImage is one that no cluster can pull.
const MissingImage = "registry.invalid/missing:1"

// OtherImage is busybox under another name: a change to a pod that still runs.
const OtherImage = "docker.io/library/busybox"

// Does says what the first container does, in the simulated node's script: "log boom; exit 3".
// That becomes both the pod's annotation and a busybox command with the same effect.
func (m *Manifest) Does(behaviour string) *Manifest {
	return m.first(func(c *corev1.Container) { m.setScript(c, behaviour, true) })
}

// Container adds a container that does what its script says.
func (m *Manifest) Container(name, behaviour string) *Manifest {
	return m.Pod(func(spec *corev1.PodSpec) {
		spec.Containers = append(spec.Containers, m.container(name, behaviour, true))
	})
}

// Init adds an init container, which exits with 0 at the end of its script.
func (m *Manifest) Init(name, behaviour string) *Manifest {
	return m.Pod(func(spec *corev1.PodSpec) {
		spec.InitContainers = append(spec.InitContainers, m.container(name, behaviour, false))
	})
}

// Sidecar adds an init container that runs for as long as the others do.
func (m *Manifest) Sidecar(name, behaviour string) *Manifest {
	return m.Pod(func(spec *corev1.PodSpec) {
		sidecar := m.container(name, behaviour, true)
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		spec.InitContainers = append(spec.InitContainers, sidecar)
	})
}

// Pod edits the pod spec.
func (m *Manifest) Pod(edit func(*corev1.PodSpec)) *Manifest {
	if m.podSpec == nil {
		m.err = errors.Join(m.err, fmt.Errorf("%s has no pod", m.object.GetName()))
		return m
	}
	edit(m.podSpec)
	return m
}

// PodLabels adds "key=value" labels to the pod template.
func (m *Manifest) PodLabels(pairs ...string) *Manifest {
	return m.Pod(func(*corev1.PodSpec) { m.podMeta.Labels = addPairs(m.podMeta.Labels, splitSelectors(pairs)) })
}

// RestartPolicy sets the pod's.
func (m *Manifest) RestartPolicy(policy corev1.RestartPolicy) *Manifest {
	return m.Pod(func(spec *corev1.PodSpec) { spec.RestartPolicy = policy })
}

// Image sets the first container's.
func (m *Manifest) Image(image string) *Manifest {
	return m.first(func(c *corev1.Container) { c.Image = image })
}

// Env adds "NAME=value" variables to the first container.
func (m *Manifest) Env(pairs ...string) *Manifest {
	return m.first(func(c *corev1.Container) {
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
		}
	})
}

// SecretEnv gives the first container a variable from a Secret's key.
func (m *Manifest) SecretEnv(variable, secret, key string) *Manifest {
	return m.first(func(c *corev1.Container) {
		c.Env = append(c.Env, corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: key},
		}})
	})
}

// ConfigEnv gives the first container all of a ConfigMap as variables.
func (m *Manifest) ConfigEnv(configMap string) *Manifest {
	return m.first(func(c *corev1.Container) {
		c.EnvFrom = append(c.EnvFrom, corev1.EnvFromSource{
			ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}},
		})
	})
}

// Mounts gives the first container a volume from "ConfigMap/name", "Secret/name" or "PersistentVolumeClaim/name".
func (m *Manifest) Mounts(ref string) *Manifest {
	var source corev1.VolumeSource
	kind, name, _ := strings.Cut(ref, "/")
	switch kind {
	case "ConfigMap":
		source.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
	case "Secret":
		source.Secret = &corev1.SecretVolumeSource{SecretName: name}
	case "PersistentVolumeClaim":
		source.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
	default:
		m.err = errors.Join(m.err, fmt.Errorf("%s cannot be mounted", ref))
	}
	return m.first(func(c *corev1.Container) { m.mount(c, name, "/mnt/"+name, source) })
}

func (m *Manifest) first(edit func(*corev1.Container)) *Manifest {
	return m.Pod(func(spec *corev1.PodSpec) { edit(&spec.Containers[0]) })
}

func (m *Manifest) mount(c *corev1.Container, name, path string, source corev1.VolumeSource) {
	if !slices.ContainsFunc(m.podSpec.Volumes, func(volume corev1.Volume) bool { return volume.Name == name }) {
		m.podSpec.Volumes = append(m.podSpec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
	if !slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == name }) {
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
	}
}

func (m *Manifest) container(name, behaviour string, longRunning bool) corev1.Container {
	c := corev1.Container{Name: name, Image: "busybox", ImagePullPolicy: corev1.PullIfNotPresent}
	m.setScript(&c, behaviour, longRunning)
	return c
}

// setScript scripts the container for the simulated node, and equips it to do the same on a real one.
func (m *Manifest) setScript(c *corev1.Container, behaviour string, longRunning bool) {
	steps, err := script.Parse(behaviour)
	m.err = errors.Join(m.err, err)
	delete(m.podMeta.Annotations, script.AnnotationPrefix+c.Name)
	if behaviour != "" {
		metav1.SetMetaDataAnnotation(m.podMeta, script.AnnotationPrefix+c.Name, behaviour)
	}

	// Kubernetes reads $$ as one dollar sign, and the last word keeps args out of $0.
	c.Command = []string{"sh", "-c", strings.ReplaceAll(steps.Shell(longRunning), "$", "$$"), "sh"}
	if steps.Has(script.FailStart) {
		c.Command = []string{"/no-such-program"}
	}
	if steps.Has(script.FailPull) {
		c.Image = MissingImage
	}
	if steps.Has(script.Unready) && longRunning {
		c.ReadinessProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"test", "-e", script.ReadyFile}}},
			PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 1,
		}
	}
	if steps.Has(script.OOM) {
		c.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")}
	}
	if steps.Has(script.CrashOnce) {
		m.mount(c, "state-"+c.Name, script.StateDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	}
	if steps.Has(script.Hold) || steps.Has(script.CrashUntilReleased) {
		m.mount(c, "pod-annotations", filepath.Dir(script.AnnotationsFile), corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
			Items: []corev1.DownwardAPIVolumeFile{{
				Path:     filepath.Base(script.AnnotationsFile),
				FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations"},
			}},
		}})
	}
}
