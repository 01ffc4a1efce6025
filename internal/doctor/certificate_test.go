package doctor_test

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"jobd/internal/doctor"
)

func TestACertificatesDates(t *testing.T) {
	start := time.Now()
	c := &x509.Certificate{NotBefore: start, NotAfter: start.AddDate(0, 0, 90)}
	for day, want := range map[int]doctor.Level{-1: doctor.Error, 60: doctor.OK, 85: doctor.Warning, 91: doctor.Error} {
		assert.Equal(t, want, doctor.Certificate(c, start.AddDate(0, 0, day)).Level, day)
	}
}
