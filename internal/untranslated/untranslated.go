// Package untranslated keeps kubectl's packages from unpacking their translations at start-up.
// kdeploy shows none of kubectl's texts, and unpacking them takes as long as all the rest of its start.
//
// Go initialises packages in the order of their import paths, each as soon as its imports are ready.
// This one sorts before kubectl's, so it runs first for as long as it imports nothing else.
package untranslated

import "k8s.io/kubectl/pkg/util/i18n"

func init() {
	_ = i18n.SetLoadTranslationsFunc(func() error { return nil }) // if kubectl loaded them first, start-up is only slower
}
