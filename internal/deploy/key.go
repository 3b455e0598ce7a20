package deploy

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kdeploy/kdeploy/internal/cluster"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// keyFromCluster reads an ejson private key from the namespace. It returns "" if that has none.
func (p *pipeline) keyFromCluster(ctx context.Context, publicKey string) (string, error) {
	keys, err := p.Cluster.Find(ctx, cluster.Secrets, stack.KeySecret)
	if keys == nil {
		return "", p.Cluster.Explain(err)
	}
	encoded, _, _ := unstructured.NestedString(keys.Object, "data", publicKey)
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", fmt.Errorf("its entry %s is not base64", publicKey)
	}
	return strings.TrimSpace(string(key)), nil
}
