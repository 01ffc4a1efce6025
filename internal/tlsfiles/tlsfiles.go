// Package tlsfiles applies a tls setting, Redis's or a queue's, to a client's connections.
package tlsfiles

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// Settings is what a URL cannot say about an encrypted connection. Any field may be empty.
type Settings struct {
	CA         string // a PEM file of the only authorities to trust
	Cert, Key  string // PEM files of the client's certificate
	ServerName string // what every server's certificate is checked against
}

// Apply checks the files, and makes config use them.
func (s Settings) Apply(config *tls.Config) error {
	config.ServerName = cmp.Or(s.ServerName, config.ServerName)
	if s.CA != "" {
		authorities, err := os.ReadFile(s.CA)
		if err != nil {
			return err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return fmt.Errorf("%s holds no certificate: give the authority's, as PEM", s.CA)
		}
	}
	if s.Cert == "" {
		return nil
	}
	// Each connection reads the files anew, so a renewed certificate needs no restart.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return s.Pair() }
	_, err := s.Pair()
	return err
}

// Pair reads the certificate and its key.
func (s Settings) Pair() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(s.Cert, s.Key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key (%w): give a matching pair, as PEM and with no passphrase",
			s.Cert, s.Key, err)
	}
	return &pair, nil
}

// Digest changes when a certificate is renewed. A file that cannot be read counts
// as empty, since Apply reports it.
func (s Settings) Digest() [sha256.Size]byte {
	authorities, _ := os.ReadFile(s.CA)
	certificate, _ := os.ReadFile(s.Cert)
	return sha256.Sum256(append(authorities, certificate...))
}
