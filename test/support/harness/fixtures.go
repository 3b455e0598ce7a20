package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/kdeploy/kdeploy/test/support/simnode/script"
)

// Fixture reads the manifests in a file of testdata/fixtures, with "name=value" for each {{ .name }}
// in it. Every container gets busybox, and the command for its sim.kdeploy.test annotation.
// As with any Manifest, a mistake fails the test that goes on to write or create it.
func Fixture(file string, values ...string) []*Manifest {
	manifests, err := readFixture(file, addPairs(map[string]string{}, values))
	if err != nil {
		broken := ConfigMap(file)
		broken.err = fmt.Errorf("fixture %s: %w", file, err)
		return []*Manifest{broken}
	}
	return manifests
}

func readFixture(file string, values map[string]string) (manifests []*Manifest, err error) {
	dir, err := fixturesDir()
	if err != nil {
		return nil, err
	}
	parsed, err := template.New(file).Option("missingkey=error").ParseFiles(filepath.Join(dir, file))
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	if err := parsed.Execute(&text, values); err != nil {
		return nil, err
	}
	for document := range strings.SplitSeq(text.String(), "\n---\n") {
		manifest, err := parseManifest([]byte(document))
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}

// fixturesDir looks upwards, since Go runs each package's tests in that package's folder.
func fixturesDir() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, "testdata", "fixtures"), nil
		}
	}
	return "", errors.Join(err, errors.New("the test is not running inside the repository"))
}

// parseManifest decodes a kind with pods into its API type, so that Does, Env and the like work on it.
func parseManifest(document []byte) (*Manifest, error) {
	untyped := &unstructured.Unstructured{}
	if err := yaml.UnmarshalStrict(document, untyped); err != nil {
		return nil, err
	}
	if !scheme.Scheme.Recognizes(untyped.GroupVersionKind()) {
		return &Manifest{object: untyped}, nil
	}
	typed, err := scheme.Scheme.New(untyped.GroupVersionKind())
	if err == nil {
		err = yaml.UnmarshalStrict(document, typed)
	}
	if err != nil {
		return nil, err
	}
	var pods *corev1.PodTemplateSpec
	switch object := typed.(type) {
	case *corev1.Pod:
		return scripted(&Manifest{object: object, podMeta: &object.ObjectMeta, podSpec: &object.Spec}), nil
	case *corev1.PodTemplate:
		pods = &object.Template
	case *appsv1.Deployment:
		pods = &object.Spec.Template
	case *appsv1.StatefulSet:
		pods = &object.Spec.Template
	case *appsv1.DaemonSet:
		pods = &object.Spec.Template
	case *batchv1.Job:
		pods = &object.Spec.Template
	case *batchv1.CronJob:
		pods = &object.Spec.JobTemplate.Spec.Template
	default:
		return &Manifest{object: untyped}, nil
	}
	return scripted(&Manifest{object: typed.(apiObject), podMeta: &pods.ObjectMeta, podSpec: &pods.Spec}), nil
}

// scripted completes a fixture's pod as the builders do theirs.
func scripted(m *Manifest) *Manifest {
	m.podSpec.TerminationGracePeriodSeconds = new(int64(1))
	complete := func(containers []corev1.Container, longRunning bool) {
		for i := range containers {
			c := &containers[i]
			c.Image, c.ImagePullPolicy = "busybox", corev1.PullIfNotPresent
			m.setScript(c, m.podMeta.Annotations[script.AnnotationPrefix+c.Name], longRunning || c.RestartPolicy != nil)
		}
	}
	complete(m.podSpec.InitContainers, false)
	complete(m.podSpec.Containers, true)
	return m
}
