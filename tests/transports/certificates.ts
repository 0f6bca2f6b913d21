import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../harness/folders.ts";

/**
 * A folder with a CA, two certificates for localhost (`live` links to the first), a device's, and a
 * stranger's that the CA did not sign.
 */
export function makeCertificates(scope) {
  const folder = scratchFolder(scope);
  const make = (name, subject, more = "") => {
    const args = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${subject}`;
    const files = `-keyout ${name}.key -out ${name}.crt ${more}`;
    execFileSync("openssl", `${args} ${files}`.trim().split(" "), { cwd: folder, stdio: "pipe" });
  };
  const signed = "-CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost";
  make("ca", "authority");
  for (const name of ["first", "second"]) {
    mkdirSync(join(folder, name));
    make(`${name}/server`, name, signed);
  }
  make("device", "device-7", signed);
  make("stranger", "device-7");
  symlinkSync("first", join(folder, "live"));
  const path = (name) => join(folder, name);
  return { folder, path, read: (name) => readFileSync(path(name)) };
}
