package helm

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kdeploy/kdeploy/internal/kube"
	"github.com/kdeploy/kdeploy/internal/stack"
	"github.com/kdeploy/kdeploy/test/support/check"
)

func TestLookupReadsThisStacksCopyUnderItsLiveName(t *testing.T) {
	const mains, logins = "bWFpbg==", "bG9naW4="
	live := map[string][]unstructured.Unstructured{}
	add := func(name, branch, password string) {
		secret := unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"password": password}}}
		secret.SetName(name)
		stack.Selector{"branch": branch}.Mark(&secret)
		live[name] = append(live[name], secret)
	}
	var read []string
	render := func() (password, shownName string) {
		rendered, err := Render(t.Context(), Options{
			Flags:     Flags{Path: "../../../testdata/fixtures/password-chart", ReleaseName: "login", Set: []string{"fullnameOverride=db"}},
			Namespace: "staging", Selector: stack.Selector{"branch": "login"},
			LiveName: func(_ schema.GroupKind, name string) string { return "login-" + name },
			Cluster: &Cluster{
				Kinds:   map[schema.GroupVersionKind]bool{kube.Secret.WithVersion("v1"): true},
				Version: func(context.Context) (string, error) { return "v1.34.0", nil },
				Read: func(_ context.Context, _ schema.GroupVersionKind, _, name string) ([]unstructured.Unstructured, error) {
					read = append(read, name)
					return live[name], nil
				},
			},
		})
		check.NoError(t, err)
		return kube.StringAt(rendered.ReadBack[0].Object, "data", "password"), kube.StringAt(rendered.Objects[1].Object, "data", "secret")
	}

	add("db", "main", mains)
	if password, _ := render(); password == mains {
		t.Error("a new branch was given main's password")
	}
	add("login-db", "login", logins)
	password, shownName := render()
	check.Equal(t, "password and name", []string{password, shownName}, []string{logins, "db"})
	check.Equal(t, "names read", read, []string{"login-db", "login-db"})
}
