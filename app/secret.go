package app

import (
	"slices"
	"strings"
	"unicode"
)

// Secret guesses whether a variable's value must stay off the screen.
func Secret(name, value string) bool {
	name = strings.ToUpper(name)
	for _, part := range []string{"SECRET", "PASS", "TOKEN", "KEY", "CREDENTIAL", "PRIVATE", "AUTH", "COOKIE", "WEBHOOK", "SIGNATURE", "_PWD"} {
		if strings.Contains(name, part) {
			return true
		}
	}
	for word := range strings.FieldsFuncSeq(name, notAlphanumeric) {
		if slices.Contains([]string{"PW", "PAT", "PIN", "DSN", "SALT", "JWT", "CERT"}, word) {
			return true
		}
	}
	return secretValue(value)
}

// secretValue spots private keys, credentials in URLs and connection strings,
// and long random words.
func secretValue(value string) bool {
	lower := strings.ToLower(value)
	for _, mark := range []string{"private key", "bearer ", "password=", "pwd=", "secret=", "token=", "key=", "sk_live_"} {
		if strings.Contains(lower, mark) {
			return true
		}
	}
	if _, rest, ok := strings.Cut(value, "://"); ok && strings.Contains(rest, "@") {
		return true
	}
	for word := range strings.FieldsFuncSeq(value, notAlphanumeric) {
		if len(word) >= 20 && strings.ContainsFunc(word, unicode.IsDigit) && strings.ContainsFunc(word, unicode.IsLetter) && value[0] != '/' {
			return true
		}
	}
	return false
}

func notAlphanumeric(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// secretSetting looks through a command line for the likes of --token X and
// KEY=value.
func secretSetting(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(` ",[]{}`, r) }) {
		name, _, assigns := strings.Cut(word, "=")
		if !assigns && word[0] != '-' && !strings.HasSuffix(word, ":") {
			name = ""
		}
		if Secret(name, word) {
			return true
		}
	}
	return false
}
