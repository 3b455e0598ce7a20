package harness

import (
	"encoding/base64"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ConfigMap holds "key=value" data.
func ConfigMap(name string, data ...string) *Manifest {
	return newManifest("v1", "ConfigMap", name, &corev1.ConfigMap{Data: addPairs(nil, data)})
}

// Secret holds "key=value" data, as stringData.
func Secret(name string, data ...string) *Manifest {
	return newManifest("v1", "Secret", name, &corev1.Secret{StringData: addPairs(nil, data)})
}

// Base64 is a value as a Secret's data holds it.
func Base64(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }

// ServiceAccount has nothing but its name.
func ServiceAccount(name string) *Manifest { return Object("v1", "ServiceAccount", name) }

// Service has port 80, and selects the pods of the workload with the same name.
func Service(name string) *Manifest {
	return newManifest("v1", "Service", name, &corev1.Service{Spec: corev1.ServiceSpec{
		Selector: podsOf(name).MatchLabels,
		Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt32(80)}},
	}})
}

// PVC asks for storage of a class, such as H.StorageClass makes. With class "" it stays Pending.
func PVC(name, class string) *Manifest {
	return newManifest("v1", "PersistentVolumeClaim", name, &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &class,
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}})
}

// Deployment has pods labelled app=NAME whose container "main" runs and is ready. It leaves replicas unset.
func Deployment(name string) *Manifest {
	object := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Selector: podsOf(name)}}
	return newManifest("apps/v1", "Deployment", name, object).withServerPod(&object.Spec.Template)
}

// StatefulSet has pods like a Deployment's.
func StatefulSet(name string) *Manifest {
	object := &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Selector: podsOf(name), ServiceName: name}}
	return newManifest("apps/v1", "StatefulSet", name, object).withServerPod(&object.Spec.Template)
}

// DaemonSet has pods like a Deployment's.
func DaemonSet(name string) *Manifest {
	object := &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Selector: podsOf(name)}}
	return newManifest("apps/v1", "DaemonSet", name, object).withServerPod(&object.Spec.Template)
}

// Job has one try, in which its container "main" exits with 0.
func Job(name string) *Manifest {
	object := &batchv1.Job{Spec: batchv1.JobSpec{BackoffLimit: new(int32(0))}}
	template := &object.Spec.Template
	return newManifest("batch/v1", "Job", name, object).withTaskPod(&template.ObjectMeta, &template.Spec, mainContainer)
}

// CronJob would run a Job at the start of a leap day.
func CronJob(name string) *Manifest {
	object := &batchv1.CronJob{Spec: batchv1.CronJobSpec{Schedule: "0 0 29 2 *"}}
	template := &object.Spec.JobTemplate.Spec.Template
	return newManifest("batch/v1", "CronJob", name, object).withTaskPod(&template.ObjectMeta, &template.Spec, mainContainer)
}

// Task is a Pod that never restarts, whose container "main" exits with 0.
func Task(name string) *Manifest {
	object := &corev1.Pod{}
	return newManifest("v1", "Pod", name, object).withTaskPod(&object.ObjectMeta, &object.Spec, mainContainer)
}

// PodTemplate is a Task's pod for "kdeploy run", with the container name that it looks for.
func PodTemplate(name string) *Manifest {
	object := &corev1.PodTemplate{}
	return newManifest("v1", "PodTemplate", name, object).withTaskPod(&object.Template.ObjectMeta, &object.Template.Spec, "task-runner")
}

const mainContainer = "main"

func podsOf(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": strings.TrimSuffix(name, "-")}}
}

func (m *Manifest) withServerPod(template *corev1.PodTemplateSpec) *Manifest {
	m.podMeta, m.podSpec = &template.ObjectMeta, &template.Spec
	template.Labels = podsOf(m.object.GetName() + m.object.GetGenerateName()).MatchLabels
	template.Spec.TerminationGracePeriodSeconds = new(int64(1))
	return m.Container(mainContainer, "")
}

func (m *Manifest) withTaskPod(meta *metav1.ObjectMeta, spec *corev1.PodSpec, container string) *Manifest {
	m.podMeta, m.podSpec = meta, spec
	spec.RestartPolicy, spec.TerminationGracePeriodSeconds = corev1.RestartPolicyNever, new(int64(1))
	return m.Container(container, "exit 0")
}
