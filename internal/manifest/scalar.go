package manifest

import (
	"encoding/base64"
	"errors"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// scalar returns the value that kubectl would send for node, after converting YAML to JSON.
func (c *converter) scalar(node *yaml.Node) any {
	if c.templateData && (strings.EqualFold(node.Value, "y") || strings.EqualFold(node.Value, "n")) {
		return node.Value
	}
	if node.Style == yaml.TaggedStyle && node.Value == "" && !strings.HasPrefix(node.Tag, "!!") {
		return c.fail(lineProblem{node.Line, "a value that begins with ! is read as a tag, and lost", "put it in quotes"})
	}
	value, ok := resolve(node)
	if !ok {
		return c.fail(lineProblem{node.Line, "a value does not fit its !! tag", "correct the value, or drop the tag"})
	}
	switch number := value.(type) {
	case uint64:
		return float64(number)
	case float64:
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return c.fail(lineProblem{node.Line, "Kubernetes takes no infinite or undefined number", "put it in quotes"})
		}
		if whole, err := strconv.ParseInt(strconv.FormatFloat(number, 'f', -1, 64), 10, 64); err == nil && !c.templateData {
			return whole
		}
	}
	return value
}

// keyText is the JSON key that kubectl makes of node.
func keyText(node *yaml.Node) (string, bool) {
	value, ok := resolve(node)
	switch key := value.(type) {
	case string:
		return key, ok
	case bool:
		return strconv.FormatBool(key), ok
	case int64:
		return strconv.FormatInt(key, 10), ok
	case float64:
		return strings.NewReplacer("+Inf", ".inf", "-Inf", "-.inf", "NaN", ".nan").Replace(strconv.FormatFloat(key, 'g', -1, 32)), ok
	}
	return "", false
}

// resolve gives a scalar its type by the rules of YAML 1.1, as kubectl's parser does. ok is false if the
// value does not match its tag, as in "!!int abc".
func resolve(node *yaml.Node) (value any, ok bool) {
	if node.Style&yaml.TaggedStyle == 0 {
		if node.Style&notPlainScalar != 0 {
			return node.Value, true
		}
		return resolvePlain(node.Value), true
	}
	value = resolvePlain(node.Value)
	switch node.Tag {
	case "!!binary":
		decoded, err := base64.StdEncoding.DecodeString(node.Value)
		return string([]rune(string(decoded))), err == nil // JSON replaces each byte that is not UTF-8
	case "!!null":
		return nil, value == nil
	case "!!bool":
		_, ok = value.(bool)
	case "!!int":
		_, isLarge := value.(uint64)
		_, ok = value.(int64)
		ok = ok || isLarge
	case "!!float":
		if whole, isWhole := value.(int64); isWhole {
			value = float64(whole)
		}
		_, ok = value.(float64)
	default:
		return node.Value, true
	}
	return value, ok
}

// resolvePlain gives an unquoted scalar its type. Asking kubectl's parser instead would mean parsing
// these scalars twice, which doubles the time and memory for a document of numbers. The tests compare
// the result with kubectl's.
func resolvePlain(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON":
		return true
	case "false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF":
		return false
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	}
	if strings.IndexByte("+-.0123456789", text[0]) < 0 {
		return text
	}
	digits := text
	if text[0] != '.' {
		digits = strings.ReplaceAll(text, "_", "")
	}
	whole, err := strconv.ParseInt(digits, 0, 64)
	if err == nil {
		return whole
	}
	if errors.Is(err, strconv.ErrRange) {
		if large, err := strconv.ParseUint(digits, 0, 64); err == nil {
			return large
		}
	}
	// Go's floats also include hexadecimal ones and words such as +Infinity.
	if number, err := strconv.ParseFloat(digits, 64); err == nil && !strings.ContainsAny(digits, "xXnN") {
		return number
	}
	return text
}
