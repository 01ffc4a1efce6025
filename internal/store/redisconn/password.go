package redisconn

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"jobd/internal/lazyregexp"
	"jobd/internal/secretfile"
)

// UsePassword has later clients log in to the servers that hold the data with this password, in place of the URL's.
func (t *Target) UsePassword(password string) {
	if t.loneUser != "" {
		t.options.Username = t.loneUser
	}
	t.options.Password = password
}

// UsePasswordFile has each new connection read its password from a file, so that it can change while jobd runs.
func (t *Target) UsePasswordFile(path string) {
	t.options.CredentialsProviderContext = func(context.Context) (string, string, error) {
		password, err := secretfile.Read(path)
		if err != nil {
			return "", "", fmt.Errorf("read Redis's password from %s: %w", path, err)
		}
		return t.options.Username, password, nil
	}
}

// HasPassword reports whether the URL surely has a password. A lone word before its "@" may be a user's name.
func (t *Target) HasPassword() bool { return t.options.Password != "" && t.loneUser == "" }

var (
	// queryStart finds parameters, whose values may have an "@" that ends no password: a credential, or any right after an address.
	queryStart = lazyregexp.New(`(?i)[?&](?:\w*password|\w*username|client_name)=|(?:^|@)[\w.-]+(?::\d+)?(?:/\d*)?\?\w+=`)
	// encodedUserInfo matches credentials that a URL can hold as they are.
	encodedUserInfo = lazyregexp.New(`^(?:[\w.~!$&'()*+,;=:@-]|%[[:xdigit:]]{2})*$`)
)

// IsEncoded reports whether text can stand before a URL's "@" as it is.
func IsEncoded(text string) bool { return encodedUserInfo().MatchString(text) }

// cutUser takes the credentials off what follows a URL's "://". Those that are not valid in a URL were
// put there without being encoded, as a shell or Compose does it, and so are taken as they are.
func cutUser(rest string, socket bool) (*url.Userinfo, string) {
	head := rest
	if at := queryStart().FindStringIndex(rest); at != nil {
		head = rest[:at[1]]
	}
	end := strings.LastIndex(head, "@")
	if socket {
		end = strings.LastIndex(head, "@/")
	}
	if end < 0 || socket && rest[0] == '/' {
		return nil, rest
	}
	name, password, hasPassword := strings.Cut(rest[:end], ":")
	if IsEncoded(name) {
		name = unescape(name)
	}
	if !hasPassword {
		return url.User(name), rest[end+1:]
	}
	if IsEncoded(password) {
		password = unescape(password)
	}
	return url.UserPassword(name, password), rest[end+1:]
}
