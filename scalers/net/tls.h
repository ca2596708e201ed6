#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "scalers/key.h"

struct ssl_ctx_st;

namespace weir::scalers {

class Settings;

// Certificates and keys are PEM text, never paths.
struct Tls {
  std::string ca;  // trusted besides the operator's own authorities
  std::string cert;
  std::string key;
  std::string key_password;
  bool unsafe = false;  // accept any certificate

  bool operator==(const Tls&) const = default;
};

// ca, cert, key and keyPassword. Parsing checks that the certificates load and that the key fits.
Keys CertificateKeys();
Result<Tls> ParseCertificates(const Settings& settings);

// The same, and unsafeSsl.
Keys TlsKeys();
Result<Tls> ParseTls(const Settings& settings);

// The same check, for a trigger whose keys have other names.
Result<> CheckTls(const Tls& tls);

// A part for ShareKey.
std::string TlsShareKey(const std::optional<Tls>& tls);

// Makes an OpenSSL context trust the operator's authorities and `ca`, and present `cert`. It reads
// files, so keep it off the Loop.
Result<> ConfigureTls(ssl_ctx_st* context, const Tls& tls);

// The same authorities as PEM text, for clients that keep their context to themselves.
std::string TrustedAuthorities(const Tls& tls);

// What to do about a certificate that failed verification.
inline constexpr std::string_view kCertificateAdvice =
    "give its authority as the trigger's ca or in the operator's SSL_CERT_FILE, and use a name "
    "that the certificate lists";

}  // namespace weir::scalers
