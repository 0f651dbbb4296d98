/** Code that names one of these files, as with `certifi.where()`, reads no variable. */
export const PYTHON_BUNDLES = ['certifi/cacert.pem', 'stripe/data/ca-certificates.crt'];
