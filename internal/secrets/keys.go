package secrets

import (
	"context"
	"crypto/ecdh"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/Shopify/ejson/crypto"

	"github.com/kdeploy/kdeploy/internal/manifest"
	"github.com/kdeploy/kdeploy/internal/problem"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// KeySource says where private keys are looked for, in order. A key that does not fit is passed over.
type KeySource struct {
	PrivateKey string
	// Dir holds private keys in files named after their public keys.
	Dir string
	// Cluster reads an entry of the namespace's key Secret, and returns "" if there is none. It is nil offline.
	Cluster func(ctx context.Context, publicKey string) (privateKey string, err error)
	// Optional makes a missing key no error: what needs it is left unchecked.
	Optional bool
}

// find returns the key pair for public. It is nil if there is none and that is allowed.
func (s KeySource) find(ctx context.Context, public [32]byte, redactor *Redactor) (*crypto.Keypair, error) {
	name := hex.EncodeToString(public[:])
	type source struct {
		name string
		read func() (string, error)
	}
	sources := []source{{"$EJSON_PRIVATE_KEY", func() (string, error) { return s.PrivateKey, nil }}}
	if s.Dir != "" {
		sources = append(sources, source{"the directory " + s.Dir, func() (string, error) { return readKey(filepath.Join(s.Dir, name)) }})
	}
	if s.Cluster != nil {
		sources = append(sources, source{"Secret " + stack.KeySecret, func() (string, error) { return s.Cluster(ctx, name) }})
	}
	var findings []string
	for _, each := range sources {
		private, err := each.read()
		private = strings.TrimSpace(private)
		redactor.Add(private)
		switch pair := pairUp(public, private); {
		case pair != nil:
			return pair, nil
		case err != nil:
			findings = append(findings, fmt.Sprintf("%s cannot be read: %v", each.name, err))
		case private == "":
			findings = append(findings, each.name+" has none")
		default:
			findings = append(findings, each.name+" holds a key that does not fit")
		}
	}
	if s.Optional {
		return nil, nil
	}
	return nil, problem.Problem{
		Cause: fmt.Sprintf("no private key for public key %s (%s)", name, strings.Join(findings, "; ")),
		Remedy: "put it in $EJSON_PRIVATE_KEY, or under the public key's name in --ejson-keydir or in the namespace's Secret " +
			stack.KeySecret,
	}
}

func readKey(path string) (string, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	content, err = manifest.ToUTF8(content)
	return string(content), err
}

// pairUp returns nil unless private is the key from which public derives.
func pairUp(public [32]byte, private string) *crypto.Keypair {
	raw, err := hex.DecodeString(private)
	if err != nil {
		return nil
	}
	key, err := ecdh.X25519().NewPrivateKey(raw)
	if err != nil || [32]byte(key.PublicKey().Bytes()) != public {
		return nil
	}
	return &crypto.Keypair{Public: public, Private: [32]byte(raw)}
}
