package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
)

// encodedForms returns value in the forms in which a server or a program is likely to print it: plain,
// escaped, URL-encoded and base64.
func encodedForms(value string) []string {
	forms := append(escapedForms(value), value, url.QueryEscape(value), url.PathEscape(value),
		strings.ReplaceAll(url.QueryEscape(value), "+", "%20"), url.User(value).String(),
		strings.ReplaceAll(value, "'", "''")) // as in YAML's single quotes
	for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := alphabet.EncodeToString([]byte(value))
		forms = append(forms, whole, strings.TrimRight(whole, "="))
		for offset := range 3 {
			if core := embeddedBase64(alphabet, value, offset); len(core) >= longLength {
				forms = append(forms, core)
			}
		}
	}
	return forms
}

// embeddedBase64 returns the part of value's base64 that stays the same when value is inside a longer
// text, offset bytes past the start of a 3-byte group. The characters at each end also depend on the
// neighbouring bytes, so they are left out.
func embeddedBase64(alphabet *base64.Encoding, value string, offset int) string {
	const bitsPerByte, bitsPerDigit = 8, 6
	encoded := alphabet.EncodeToString(append(make([]byte, offset, offset+len(value)), value...))
	first := (offset*bitsPerByte + bitsPerDigit - 1) / bitsPerDigit
	return encoded[first : (offset+len(value))*bitsPerByte/bitsPerDigit]
}

// escapedForms returns value as it appears between the quotes of a Go or JSON string. Each form is also
// escaped a second time, as happens when an error quotes a patch.
func escapedForms(value string) []string {
	if !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) }) {
		return nil
	}
	inside := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	var forms []string
	for _, quoted := range []string{strconv.Quote(value), strconv.QuoteToASCII(value), jsonString(value, true), jsonString(value, false)} {
		forms = append(forms, inside(quoted), inside(strconv.Quote(inside(quoted))))
	}
	return forms
}

func jsonString(value string, escapeHTML bool) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(value) // any string can be encoded
	return strings.TrimSuffix(text.String(), "\n")
}
