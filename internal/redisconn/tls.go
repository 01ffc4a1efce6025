package redisconn

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
)

// TLS is what a URL cannot say about an encrypted connection. Any field may be empty.
type TLS struct {
	CA         string // a PEM file of the only authorities to trust
	Cert, Key  string // PEM files of the client's certificate
	ServerName string // what every server's certificate is checked against
}

// UseTLS applies settings to every connection of later clients, those to Sentinels included.
func (t *Target) UseTLS(settings TLS) error {
	if settings == (TLS{}) {
		return nil
	}
	config := t.options.TLSConfig
	if config == nil {
		return errors.New("the Redis connection is not encrypted: use a rediss://, rediss+sentinel:// or rediss+cluster:// URL, or remove tls")
	}
	config.ServerName = cmp.Or(settings.ServerName, config.ServerName)
	if settings.CA != "" {
		if config.InsecureSkipVerify {
			return errors.New("the Redis URL's skip_verify would ignore the ca: remove one of the two")
		}
		authorities, err := os.ReadFile(settings.CA)
		if err != nil {
			return err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return fmt.Errorf("%s holds no certificate: give the authority's, as PEM", settings.CA)
		}
	}
	if settings.Cert != "" {
		// Each connection reads the files anew, so a renewed certificate needs no restart.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(settings.Cert, settings.Key)
			if err != nil {
				return nil, fmt.Errorf("%s and %s are not a certificate and its key (%w): give a matching pair, as PEM and with no passphrase",
					settings.Cert, settings.Key, err)
			}
			return &pair, nil
		}
		_, err := config.GetClientCertificate(nil)
		return err
	}
	return nil
}

// TLSFix names the setting that would cure a failed handshake, or returns "".
func TLSFix(err error) string {
	if _, wrongName := errors.AsType[x509.HostnameError](err); wrongName {
		return "Set tls.server_name to a name in the server's certificate."
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return "Set tls.ca to the authority that signed the server's certificate."
	}
	// crypto/tls does not export the type of a peer's alert.
	if err != nil && strings.Contains(err.Error(), "remote error: tls:") {
		return "Set tls.cert and tls.key to a client certificate that the server trusts."
	}
	return ""
}
