package render

import (
	"slices"
	"strconv"
	"strings"
)

// maxParts bounds the size, and so the depth, of one tag's expression.
const maxParts = 1000

// rubyParser reads literals, bindings, subscripts and calls of partial. Anything else makes it fail.
type rubyParser struct {
	rest   string
	parts  int
	failed bool
}

func parseExpression(code string) (expression, bool) {
	p := rubyParser{rest: code}
	parsed := p.expression()
	p.skipSpace()
	return parsed, !p.failed && p.rest == ""
}

func (p *rubyParser) fail() expression {
	p.failed, p.rest = true, ""
	return literal{}
}

func (p *rubyParser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t\r\n") }

// take consumes token if it comes next.
func (p *rubyParser) take(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *rubyParser) expect(token string) {
	if !p.take(token) {
		p.fail()
	}
}

func (p *rubyParser) span(characters string) string {
	after := strings.TrimLeft(p.rest, characters)
	taken := p.rest[:len(p.rest)-len(after)]
	p.rest = after
	return taken
}

func (p *rubyParser) word() string {
	return p.span("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
}

func (p *rubyParser) expression() expression {
	parsed := p.operand()
	for strings.HasPrefix(p.rest, "[") && p.take("[") {
		parsed = subscript{parsed, p.expression()}
		p.expect("]")
	}
	return parsed
}

func (p *rubyParser) operand() expression {
	p.skipSpace()
	if p.parts++; p.rest == "" || p.parts > maxParts {
		return p.fail()
	}
	switch first := p.rest[0]; {
	case first == '"' || first == '\'':
		return literal{p.quoted()}
	case first == '-' || '0' <= first && first <= '9':
		return p.number()
	case p.take(":"):
		if symbol := p.word(); symbol != "" {
			return literal{symbol}
		}
	case p.take("["):
		items := array{}
		p.sequence("]", func() { items = append(items, p.expression()) })
		return items
	case p.take("{"):
		entries := hash{}
		p.sequence("}", func() { entries = append(entries, p.entry()) })
		return entries
	case first == '_' || 'a' <= first && first <= 'z': // a capital begins a constant, such as ENV
		return p.named(p.word())
	}
	return p.fail()
}

// sequence reads items with commas between them, up to and including end.
func (p *rubyParser) sequence(end string, item func()) {
	for !p.failed && !p.take(end) {
		if item(); !p.take(",") {
			p.expect(end)
			return
		}
	}
}

func (p *rubyParser) named(name string) expression {
	switch {
	case name == "nil":
		return literal{}
	case name == "true" || name == "false":
		return literal{name == "true"}
	case name == "partial":
		return p.call()
	case slices.Contains([]string{"end", "else", "yield", "self", "binding"}, name):
		return p.fail()
	}
	return variable(name)
}

func (p *rubyParser) call() expression {
	parenthesised := p.take("(")
	call := partialCall{name: p.expression(), arguments: hash{}}
	var entries hash
	for more := p.take(","); more && !strings.HasPrefix(strings.TrimSpace(p.rest), ")"); more = p.take(",") {
		ahead := *p
		if ahead.key(); ahead.failed && entries == nil {
			call.arguments = p.expression()
			break
		}
		entries = append(entries, p.entry())
		call.arguments = entries
	}
	if parenthesised {
		p.expect(")")
	}
	return call
}

func (p *rubyParser) entry() hashEntry { return hashEntry{p.key(), p.expression()} }

// key reads any of name:, "name":, "name" => and :name =>.
func (p *rubyParser) key() (key string) {
	isSymbol := p.take(":")
	isQuoted := strings.HasPrefix(p.rest, `"`) || strings.HasPrefix(p.rest, "'")
	if isQuoted {
		key = p.quoted()
	} else if key = p.word(); key == "" {
		p.fail()
	}
	switch {
	case !isSymbol && strings.HasPrefix(p.rest, ":"):
		p.expect(":")
	case isSymbol || isQuoted:
		p.expect("=>")
	default:
		p.fail()
	}
	return key
}

func (p *rubyParser) number() expression {
	text := p.span("-0123456789._")
	if whole, err := strconv.ParseInt(text, 0, 64); err == nil {
		return literal{whole}
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil && strings.Contains(strings.Trim(text, "."), ".") {
		return literal{number}
	}
	return p.fail()
}

// quoted reads a string without interpolation.
func (p *rubyParser) quoted() string {
	quote := p.rest[0]
	var text strings.Builder
	for i := 1; i < len(p.rest); i++ {
		this, next := p.rest[i], byte(0)
		if i+1 < len(p.rest) {
			next = p.rest[i+1]
		}
		switch escape := strings.IndexByte(`nt#'`, next); {
		case this == quote:
			p.rest = p.rest[i+1:]
			return text.String()
		case this == '\\' && (next == quote || next == '\\'):
			this, i = next, i+1
		case quote == '\'':
		case this == '\\' && escape >= 0:
			this, i = "\n\t#'"[escape], i+1
		case this == '\\' || this == '#' && strings.IndexByte("{$@", next) >= 0:
			i = len(p.rest)
		}
		text.WriteByte(this)
	}
	p.fail()
	return ""
}
