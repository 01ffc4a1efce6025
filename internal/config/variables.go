package config

import (
	"net/url"
	"strings"

	"jobd/internal/lazyregexp"
	"jobd/internal/secretfile"
	"jobd/internal/store/redisconn"
)

// reference matches the escape "$${", a "${NAME}" with any operator and its word, or the "${" of a broken one.
// A word holds no reference of its own.
var reference = lazyregexp.New(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(?:(:?[-?])([^{}]*))?\})?`)

// A filling is what a reference stands for.
type filling struct {
	text string
	file string // where the text was read, if it came by NAME_FILE
}

// expand replaces each ${NAME}, once: what a variable holds is never read as YAML or
// as another reference. Flags and JOBD_ variables have already been through a shell.
func (v value) expand() (string, error) {
	return v.expandBy(func(_ string, f filling, _ string) string { return f.text })
}

// expandBy lets fit spell each filling for its place, between the text so far and the rest as it is written.
func (v value) expandBy(fit func(before string, f filling, after string) string) (string, error) {
	rest, err := v.written()
	if err != nil || v.file == "" {
		return rest, err
	}
	var text strings.Builder
	for {
		at := reference().FindStringIndex(rest)
		if at == nil {
			return text.String() + rest, nil
		}
		text.WriteString(rest[:at[0]])
		match := reference().FindStringSubmatch(rest)
		switch rest = rest[at[1]:]; match[0] {
		case "$${":
			text.WriteString("${")
		case "${":
			return "", v.fail(`has a "${" that is not of the form ${NAME} or ${NAME:-default}`,
				`use only letters, digits and _ in the name and no braces in the default, or write "$${" for a literal "${"`)
		default:
			f, err := v.fill(match[1], match[2], match[3])
			if err != nil {
				f, err = v.fillAbsent(match[1], text.Len() == 0, err)
			}
			if err != nil {
				return "", err
			}
			text.WriteString(fit(text.String(), f, rest))
		}
	}
}

// fill looks up a variable. The operators are the shell's and Compose's.
func (v value) fill(name, operator, word string) (filling, error) {
	content, set := v.env[name]
	// Outside secrets, NAME_FILE may well be about something else, so there it only saves the reference from being an error.
	if path := v.env[name+secretfile.Suffix]; path != "" && content == "" && (v.secret || !set && operator == "") {
		secret, err := secretfile.Read(path)
		if err != nil {
			return filling{}, v.fail(name+secretfile.Suffix+": "+err.Error(), "")
		}
		return filling{secret, path}, nil
	}
	switch {
	case set && (content != "" || !strings.HasPrefix(operator, ":")):
		return filling{text: content}, nil
	case strings.HasSuffix(operator, "-"):
		return filling{text: word}, nil
	case word != "":
		return filling{}, v.fail("the variable "+name+" is not set", word)
	}
	return filling{}, v.fail("the variable "+name+" is not set", `export it, or write "$${" for a literal "${"`)
}

// hideVariables keeps from handlers the variables that v uses. It does not expand
// them, so it also serves for a value that a flag replaces.
func (v value) hideVariables() {
	for _, match := range reference().FindAllStringSubmatch(v.node.Value, -1) {
		if name := match[1]; name != "" {
			v.hidden[name], v.hidden[name+secretfile.Suffix] = true, true
		}
	}
}

var (
	inAuthority  = lazyregexp.New(`^[^/]*://[^/?#]*$`)
	beforeAt     = lazyregexp.New(`^[^/?#]*@`)
	inPassword   = lazyregexp.New(`://.*:`)
	inParameter  = lazyregexp.New(`\?(?:.*&)?[^&=]+=[^&]*$`)
	encodedValue = lazyregexp.New(`^(?:[^%&#\s]*%[[:xdigit:]]{2})+[^%&#\s]*$`)
)

// url expands a URL, and percent-encodes what variables put among its credentials or in a parameter's value.
// A variable that is encoded already stays as it is. It also returns the fillings that came from files.
func (v value) url() (text string, fromFiles []filling, err error) {
	if v.node.Tag == nullTag {
		return "", nil, nil
	}
	text, err = v.expandBy(func(before string, f filling, after string) string {
		if f.file != "" {
			fromFiles = append(fromFiles, f)
		}
		content := strings.TrimRight(f.text, "\r\n")
		escaped := strings.ReplaceAll(url.QueryEscape(content), "+", "%20")
		switch {
		case inAuthority().MatchString(before) && beforeAt().MatchString(reference().ReplaceAllString(after, "")):
			if f.file == "" && redisconn.IsEncoded(content) {
				return content
			}
			if f.file == "" && !inPassword().MatchString(before) { // The variable may hold both the user and the password.
				return strings.Replace(escaped, "%3A", ":", 1)
			}
			return escaped
		case inParameter().MatchString(before) && (f.file != "" || !encodedValue().MatchString(content)):
			return escaped
		case before == "" || inAuthority().MatchString(before):
			return content
		}
		// In a path, a variable may hold several segments and a query.
		if _, err := url.PathUnescape(content); err != nil {
			content = strings.ReplaceAll(content, "%", "%25")
		}
		return strings.ReplaceAll(content, "#", "%23")
	})
	return strings.TrimSpace(text), fromFiles, err
}
