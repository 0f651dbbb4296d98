export { isCredentialName } from './credential-name.ts';
export { findCredential } from './credential-shapes.ts';
export { formsOf, hideForms, hideSecret } from './known-secret.ts';
export { withoutLiveSecrets } from './live-secrets.ts';
export { isSecretName, withoutNamedSecrets } from './named-secrets.ts';
export { Redactor } from './redactor.ts';
