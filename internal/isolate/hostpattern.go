package isolate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
	"k8s.io/apimachinery/pkg/util/validation"
)

const defaultHostPattern = "{name}-{host}"

// CheckHostPattern checks the value of --host-pattern. "" is the default.
func CheckHostPattern(pattern string) error {
	sample := strings.NewReplacer("{name}", "name", "{host}", "example.com").Replace(pattern)
	switch {
	case pattern == "":
		return nil
	case !strings.Contains(pattern, "{name}"):
		return fmt.Errorf("the host pattern %q lacks {name}, so every branch would get the same hosts; write one such as '{name}.{host}'", pattern)
	case len(validation.IsDNS1123Subdomain(sample)) > 0 || !strings.Contains(sample, "."):
		return fmt.Errorf("the host pattern %q does not give a host name; use {name}, {host}, lower-case letters, digits, '-' and '.', as in '{name}.{host}'", pattern)
	}
	return nil
}

// newHost is this stack's form of a public host.
func (o Options) newHost(host string) (string, error) {
	base, isWildcard := strings.CutPrefix(host, "*.")
	pattern := o.HostPattern
	if pattern == "" || pattern == defaultHostPattern {
		// Nobody owns the names directly under a suffix that is not on the public list, such as .local or .test.
		suffix, public := publicsuffix.PublicSuffix(base)
		_, parent, _ := strings.Cut(base, ".")
		if isWildcard {
			return "", errors.New("is a wildcard, and nothing can go before its first label")
		}
		if host == "localhost" || (public || strings.Contains(suffix, ".")) && parent == suffix {
			return "", fmt.Errorf("is a whole domain, and %s-%s would be someone else's", o.Name, host)
		}
		pattern = defaultHostPattern
	}
	parts := strings.Split(strings.NewReplacer("{name}", o.Name, "{host}", base).Replace(pattern), ".")
	for i := range parts {
		parts[i] = fit(parts[i], longestLabel)
	}
	if isWildcard {
		parts = slices.Insert(parts, 0, "*")
	}
	if name := strings.Join(parts, "."); len(name) <= longestSubdomain {
		return name, nil
	}
	return "", errTooLong
}

var errTooLong = errors.New("would pass the 253 characters that a host name may have")
