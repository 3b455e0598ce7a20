package simnode

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type sourceKind string

const (
	configMap sourceKind = "ConfigMap"
	secret    sourceKind = "Secret"
)

// source is a ConfigMap or Secret that a pod refers to.
type source struct {
	kind     sourceKind
	name     string
	optional *bool
}

func (s source) required() bool { return s.optional == nil || !*s.optional }

// read gives a source's data, or none if it is missing and optional.
func (p *pod) read(ctx context.Context, s source) (map[string]string, error) {
	var (
		text   = map[string]string{}
		binary map[string][]byte
		err    error
	)
	if s.kind == secret {
		var object *corev1.Secret
		if object, err = p.node.client.Secrets(p.Namespace).Get(ctx, s.name, metav1.GetOptions{}); err == nil {
			binary = object.Data
		}
	} else {
		var object *corev1.ConfigMap
		if object, err = p.node.client.ConfigMaps(p.Namespace).Get(ctx, s.name, metav1.GetOptions{}); err == nil && object.Data != nil {
			text = object.Data
		}
		if err == nil {
			binary = object.BinaryData
		}
	}
	for key, value := range binary {
		text[key] = string(value)
	}
	switch {
	case !apierrors.IsNotFound(err):
		return text, err
	case s.required():
		return nil, fmt.Errorf("%s %q not found", strings.ToLower(string(s.kind)), s.name)
	}
	return text, nil
}

// environment is the container's variables, or the reason why it cannot be created.
func (c *container) environment(ctx context.Context) (map[string]string, error) {
	env := map[string]string{"HOSTNAME": c.pod.Name}
	for _, from := range c.EnvFrom {
		var s source
		if ref := from.SecretRef; ref != nil {
			s = source{secret, ref.Name, ref.Optional}
		} else {
			s = source{configMap, from.ConfigMapRef.Name, from.ConfigMapRef.Optional}
		}
		data, err := c.pod.read(ctx, s)
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env[from.Prefix+key] = value
		}
	}
	for _, variable := range c.Env {
		var err error
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = expandVariables(variable.Value, env)
		case from.SecretKeyRef != nil:
			ref := from.SecretKeyRef
			env[variable.Name], err = c.pod.readKey(ctx, source{secret, ref.Name, ref.Optional}, ref.Key)
		case from.ConfigMapKeyRef != nil:
			ref := from.ConfigMapKeyRef
			env[variable.Name], err = c.pod.readKey(ctx, source{configMap, ref.Name, ref.Optional}, ref.Key)
		case from.FieldRef != nil:
			env[variable.Name] = map[string]string{
				"metadata.name": c.pod.Name, "metadata.namespace": c.pod.Namespace, "spec.nodeName": Name, "status.podIP": c.pod.address,
			}[from.FieldRef.FieldPath]
		}
		if err != nil {
			return nil, err
		}
	}
	return env, nil
}

func (p *pod) readKey(ctx context.Context, s source, key string) (string, error) {
	data, err := p.read(ctx, s)
	value, found := data[key]
	if err == nil && !found && s.required() {
		err = fmt.Errorf("couldn't find key %s in %s %s/%s", key, s.kind, p.Namespace, s.name)
	}
	return value, err
}

var variableReference = regexp.MustCompile(`\$\$|\$\([^)]+\)`)

// expandVariables follows Kubernetes' $(NAME) syntax, in which $$ is a dollar sign.
func expandVariables(text string, env map[string]string) string {
	return variableReference.ReplaceAllStringFunc(text, func(reference string) string {
		if reference == "$$" {
			return "$"
		}
		if value, found := env[reference[2:len(reference)-1]]; found {
			return value
		}
		return reference
	})
}

// checkVolumes says why a volume that some container mounts cannot be set up.
func (p *pod) checkVolumes(ctx context.Context) error {
	for _, volume := range p.Spec.Volumes {
		// The default token's volume is always to be had, and asking would cost every pod a request.
		if !p.mounts(volume.Name) || strings.HasPrefix(volume.Name, "kube-api-access-") {
			continue
		}
		for _, projection := range projections(volume) {
			if err := p.checkProjection(ctx, projection); err != nil {
				return fmt.Errorf("MountVolume.SetUp failed for volume %q : %w", volume.Name, err)
			}
		}
	}
	return nil
}

func (p *pod) mounts(volume string) bool {
	return slices.ContainsFunc(slices.Concat(p.inits, p.containers), func(c *container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume })
	})
}

// projection is a source, and those of its keys that a volume names.
type projection struct {
	source
	items []corev1.KeyToPath
}

func projections(volume corev1.Volume) (all []projection) {
	if v := volume.ConfigMap; v != nil {
		all = append(all, projection{source{configMap, v.Name, v.Optional}, v.Items})
	}
	if v := volume.Secret; v != nil {
		all = append(all, projection{source{secret, v.SecretName, v.Optional}, v.Items})
	}
	if volume.Projected == nil {
		return all
	}
	for _, each := range volume.Projected.Sources {
		if v := each.ConfigMap; v != nil {
			all = append(all, projection{source{configMap, v.Name, v.Optional}, v.Items})
		}
		if v := each.Secret; v != nil {
			all = append(all, projection{source{secret, v.Name, v.Optional}, v.Items})
		}
	}
	return all
}

func (p *pod) checkProjection(ctx context.Context, projection projection) error {
	data, err := p.read(ctx, projection.source)
	if err != nil || !projection.required() {
		return err
	}
	for _, item := range projection.items {
		switch _, found := data[item.Key]; {
		case found:
		case projection.kind == secret:
			return fmt.Errorf("references non-existent secret key: %s", item.Key)
		default:
			return fmt.Errorf("configmap references non-existent config key: %s", item.Key)
		}
	}
	return nil
}
