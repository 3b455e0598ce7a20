package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// listAnnotation marks a flag that takes the words after it, as in "-f a b". Its value is text that
// such a word must contain, so that the flag does not swallow what cannot be meant for it.
const listAnnotation = "kdeploy-list"

// normalizeArgs rewrites krane's forms of list and boolean flags as the --name=value that pflag reads.
// Whatever it does not recognise stays as it is, for pflag to refuse. It also returns the words that are, or could be, arguments.
func normalizeArgs(root *cobra.Command, args []string) (words []string, loose []looseWord) {
	at := slices.IndexFunc(args, func(word string) bool { return slices.Contains(commandNames(root), word) })
	if at < 0 || strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		return append([]string{}, args...), nil // never nil, or cobra would read os.Args
	}
	cmd, _, err := root.Find(args[at : at+1])
	if err != nil {
		return args, nil
	}
	words = slices.Clone(args[:at+1])
	for rest := args[at+1:]; len(rest) > 0; {
		if rest[0] == "--" {
			for _, word := range rest[1:] {
				loose = append(loose, looseWord{text: word})
			}
			return append(words, rest...), loose
		}
		rewritten, remaining := rewriteFlag(cmd.Flags(), rest[0], rest[1:])
		loose = append(loose, looseWords(cmd.Flags(), rest[0], rest[1:len(rest)-len(remaining)])...)
		words, rest = append(words, rewritten...), remaining
	}
	return words, loose
}

// looseWords returns word if it is an argument, or those of the words that it took which a flag can do without.
func looseWords(flags *pflag.FlagSet, word string, taken []string) (loose []looseWord) {
	flag, _, hasValue, _ := lookupFlag(flags, word)
	if !isFlag(word) {
		return []looseWord{{text: word}}
	}
	if len(taken) > 0 && !hasValue && flag.Value.Type() != "bool" {
		taken = taken[1:]
	}
	spelling, _, _ := strings.Cut(word, "=")
	if !strings.HasPrefix(word, "--") {
		spelling = word[:2]
	}
	for _, text := range taken {
		loose = append(loose, looseWord{text, flag, spelling})
	}
	return loose
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

func rewriteFlag(flags *pflag.FlagSet, word string, rest []string) (rewritten, remaining []string) {
	flag, value, hasValue, negated := lookupFlag(flags, word)
	switch {
	case flag == nil:
		return []string{word}, rest
	case flag.Value.Type() == "bool":
		if !hasValue && len(rest) > 0 && isBoolWord(rest[0]) {
			value, hasValue, rest = rest[0], true, rest[1:]
		}
		if on, err := strconv.ParseBool(value); err == nil || !hasValue {
			value = strconv.FormatBool((on || !hasValue) != negated)
		}
		return []string{"--" + flag.Name + "=" + value}, rest
	}
	mustContain, isList := flag.Annotations[listAnnotation]
	if !hasValue && len(rest) > 0 && (!isList || !isFlag(rest[0])) {
		value, hasValue, rest = rest[0], true, rest[1:]
	}
	if !hasValue && !isList {
		return []string{word}, rest
	}
	rewritten = []string{"--" + flag.Name + "=" + value}
	for ; isList && len(rest) > 0 && !isFlag(rest[0]) && strings.Contains(rest[0], mustContain[0]); rest = rest[1:] {
		rewritten = append(rewritten, "--"+flag.Name+"="+rest[0])
	}
	return rewritten, rest
}

func isBoolWord(word string) bool {
	return slices.Contains([]string{"true", "TRUE", "t", "T", "false", "FALSE", "f", "F"}, word)
}

// lookupFlag finds the flag that a word names. negated is set where the word says the opposite of the
// flag's own name: --no-adopt of --adopt, or --prune of --no-prune.
func lookupFlag(flags *pflag.FlagSet, word string) (flag *pflag.Flag, value string, hasValue, negated bool) {
	long, isLong := strings.CutPrefix(word, "--")
	if !isFlag(word) {
		return nil, "", false, false
	}
	if !isLong {
		flag = flags.ShorthandLookup(word[1:2])
		if value, hasValue = strings.TrimPrefix(word[2:], "="), len(word) > 2; flag != nil && flag.Value.Type() == "bool" && hasValue {
			return nil, "", false, false // several short flags in one word
		}
		return flag, value, hasValue, false
	}
	name, value, hasValue := strings.Cut(long, "=")
	name = strings.ReplaceAll(name, "_", "-")
	if flag = flags.Lookup(name); flag != nil {
		return flag, value, hasValue, false
	}
	// --no-selector names a stack, so no other spelling may stand for it.
	base := strings.TrimPrefix(strings.TrimPrefix(name, "no-"), "skip-")
	for _, candidate := range []string{base, "no-" + base} {
		if flag = flags.Lookup(candidate); flag != nil && flag.Value.Type() == "bool" && flag.Name != "no-selector" {
			return flag, value, hasValue, (base != name) == (candidate == base)
		}
	}
	return nil, "", false, false
}
