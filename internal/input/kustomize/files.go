package kustomize

import (
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// files is the disk as one build sees it: within the input's limits, and decrypted.
type files struct {
	filesys.FileSystem
	dir  string // as the user wrote it
	read func(path string) ([]byte, error)

	root           string            // the absolute path of dir
	texts          map[string][]byte // by the path that is shown
	kustomizations []string          // in the order read
	last           string
	addedOrigins   bool
	failure        error // kept here, because kustomize answers a failed read by trying the path as a folder
}

// ReadFile implements filesys.FileSystem.
func (f *files) ReadFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return nil, &os.PathError{Op: "open", Path: path, Err: os.ErrNotExist}
	}
	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
	isRoot := f.root == ""
	if isRoot {
		f.root = filepath.Dir(path)
	}
	f.last = f.shown(path)
	text, err := f.read(f.last)
	if err != nil {
		f.failure = err
		return nil, err
	}
	if f.texts[f.last] = text; isKustomization || isRoot {
		f.kustomizations = append(f.kustomizations, f.last)
	}
	if isRoot {
		return f.withOrigins(text), nil
	}
	return text, nil
}

// shown is a path as the user would write it: starting from dir, if that leads to the same file.
func (f *files) shown(path string) string {
	relative, err := filepath.Rel(f.root, path)
	short := filepath.Join(f.dir, relative)
	if err == nil {
		one, _ := os.Stat(short)
		if other, _ := os.Stat(path); os.SameFile(one, other) {
			return short
		}
	}
	return path
}

// withOrigins asks kustomize to note each resource's file. A broken or empty kustomization is left for it to refuse.
func (f *files) withOrigins(text []byte) []byte {
	var kustomization types.Kustomization
	if kustomization.Unmarshal(text) != nil || kustomization.CheckEmpty() != nil || slices.Contains(kustomization.BuildMetadata, types.OriginAnnotations) {
		return text
	}
	kustomization.BuildMetadata = append(kustomization.BuildMetadata, types.OriginAnnotations)
	changed, err := yaml.Marshal(kustomization)
	if f.addedOrigins = err == nil; err != nil {
		return text
	}
	return changed
}
