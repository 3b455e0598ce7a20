package apply

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"math/big"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/annotation"
	"github.com/kdeploy/kdeploy/internal/kube"
)

// generatedValues are those of the keys that kdeploy/generate lists. The live value wins. The one that was last
// planned comes next, which carries a value over the deletion of a Secret that is being replaced.
func (c *Change) generatedValues() (values []addition) {
	for _, key := range annotation.GeneratedKeys(c.Source.Unstructured) {
		path := []string{"data", key}
		value := c.liveValue(path)
		if i := slices.IndexFunc(c.additions, func(planned addition) bool { return slices.Equal(planned.path, path) }); i >= 0 {
			value = cmp.Or(value, c.additions[i].value)
		}
		if value == "" {
			value = base64.StdEncoding.EncodeToString(randomValue())
		}
		values = append(values, addition{path, value})
	}
	// A Secret that is never updated needs the annotation all the same, since destroy goes by the live one.
	if values != nil && c.Live != nil && c.method() == annotation.MethodCreate && annotation.Generate.Of(c.Live) == "" {
		values = append(values, addition{[]string{"metadata", "annotations", annotation.Generate.Keys()[0]}, annotation.Generate.Of(c.Source)})
	}
	return values
}

func randomValue() []byte {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	value := make([]byte, 32)
	for i := range value {
		index, _ := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet)))) // the system's source never fails
		value[i] = alphabet[index.Int64()]
	}
	return value
}

// dropGeneratedKeys removes what a template gives for the keys that are generated.
func dropGeneratedKeys(desired *unstructured.Unstructured) {
	for _, key := range annotation.GeneratedKeys(desired) {
		data := kube.MapAt(desired.Object, "data")
		if delete(data, key); len(data) == 0 {
			delete(desired.Object, "data")
		}
	}
}

func (c *Change) generates() bool { return annotation.GeneratedKeys(c.Source.Unstructured) != nil }

// maskGenerated has the new values masked before any request, whose answer could quote them.
func (a *Applier) maskGenerated(c *Change) {
	if c.generates() {
		a.Cluster.Redactor().AddSecret(c.withAdditions(c.desired))
	}
}
