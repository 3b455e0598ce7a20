package harness

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/Shopify/ejson"

	"github.com/kdeploy/kdeploy/test/support/check"
)

// Key is an ejson key pair.
type Key struct {
	Public, Private string
	Dir             string // a key directory that holds it

	h *H
}

// NewKey generates a key pair. kdeploy is not told of it: pass it Dir, Env or Secret.
func (h *H) NewKey() Key {
	h.t.Helper()
	public, private, err := ejson.GenerateKeypair()
	check.NoError(h.t, err)
	key := Key{Public: public, Private: private, Dir: h.t.TempDir(), h: h}
	check.NoError(h.t, os.WriteFile(filepath.Join(key.Dir, public), []byte(private), 0o600))
	return key
}

// Env is the variable that gives kdeploy the private key, for WithEnv.
func (k Key) Env() string { return "EJSON_PRIVATE_KEY=" + k.Private }

// Secret is the namespace's Secret that gives kdeploy the private key.
func (k Key) Secret() *Manifest { return Secret("ejson-keys", k.Public+"="+k.Private) }

// Encrypt does what "ejson encrypt" does, to a document in which $PUBLIC_KEY stands for the public key.
func (k Key) Encrypt(document string) string {
	k.h.t.Helper()
	var encrypted strings.Builder
	_, err := ejson.Encrypt(strings.NewReader(strings.ReplaceAll(document, "$PUBLIC_KEY", k.Public)), &encrypted)
	check.NoError(k.h.t, err)
	return encrypted.String()
}

// Secrets is an encrypted secrets.ejson, given the JSON object that goes under kubernetes_secrets.
func (k Key) Secrets(secrets string) string {
	k.h.t.Helper()
	return k.Encrypt(`{"_public_key": "$PUBLIC_KEY", "kubernetes_secrets": ` + secrets + "}\n")
}
