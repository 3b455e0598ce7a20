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
	"github.com/kdeploy/kdeploy/internal/redact"
	"github.com/kdeploy/kdeploy/internal/stack"
)

// KeySource says where private keys are looked for, in order. A key that does not match the public key is skipped.
type KeySource struct {
	PrivateKey string
	// Dir holds private keys in files named after their public keys.
	Dir string
	// Cluster reads an entry of the namespace's key Secret, and returns "" if there is none. It is nil offline.
	Cluster func(ctx context.Context, publicKey string) (privateKey string, err error)
	// Optional allows the key to be missing. The encrypted values are then left unchecked.
	Optional bool
}

const keyRemedy = "put it in $EJSON_PRIVATE_KEY, or under the public key's name in --ejson-keydir or in the namespace's Secret " + stack.KeySecret

// find returns the key pair for public, or else says where it looked.
func (s KeySource) find(ctx context.Context, public [32]byte, redactor *redact.Redactor) (pair *crypto.Keypair, missing string) {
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
		switch pair := matchingKeypair(public, private); {
		case pair != nil:
			return pair, ""
		case err != nil:
			findings = append(findings, fmt.Sprintf("%s failed: %v", each.name, err))
		case private == "":
			findings = append(findings, each.name+" has none")
		default:
			findings = append(findings, each.name+" holds a key that does not fit")
		}
	}
	return nil, fmt.Sprintf("no private key for public key %s (%s)", name, strings.Join(findings, "; "))
}

func readKey(path string) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	content, err := new(manifest.Reader).File(path)
	return string(content), err
}

// matchingKeypair returns the key pair, or nil if private does not belong to public.
func matchingKeypair(public [32]byte, private string) *crypto.Keypair {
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
