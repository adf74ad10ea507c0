"""Certificates for tests, made by `openssl`."""

import subprocess
from pathlib import Path
from typing import NamedTuple


class Pair(NamedTuple):
    certificate: Path
    key: Path

    @property
    def flags(self):
        return "--tls-cert", self.certificate, "--tls-key", self.key

    @property
    def variables(self):
        return {"QUEUEING_TLS_CERT": str(self.certificate), "QUEUEING_TLS_KEY": str(self.key)}


def openssl(*arguments):
    subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True)


def issue(folder, name, names=None, *, ca=None, days=90):
    """`names` is a subjectAltName, such as DNS:localhost. Without `ca` it is self-signed, and can be one."""
    pair = Pair(folder / f"{name}.pem", folder / f"{name}.key")
    request, extensions = folder / f"{name}.csr", folder / f"{name}.ext"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", pair.key]
    openssl("req", "-new", *key, "-subj", f"/CN={name}", "-out", request)
    lines = ["subjectKeyIdentifier=hash", *([f"subjectAltName={names}"] if names else [])]
    if ca:
        lines, signer = [*lines, "authorityKeyIdentifier=keyid"], ["-CA", ca.certificate, "-CAkey", ca.key]
    else:
        lines += ["basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign,digitalSignature"]
        signer = ["-signkey", pair.key]
    extensions.write_text("\n".join(lines))
    openssl(
        "x509",
        "-req",
        "-in",
        request,
        *signer,
        "-set_serial",
        1,
        "-days",
        days,
        "-extfile",
        extensions,
        "-out",
        pair.certificate,
    )
    return pair
