// Who is at the dashboard. The server checks every call; this only spares a refusal.

import { call } from './api.js';

const ROLES = ['read', 'start', 'operate'];

/** `{name, role, signed_in}` */
export let caller = null;

export async function identify() {
  caller = await call('GET', 'session');
}

export async function signIn(token) {
  await call('POST', 'session', { body: { token } });
}

export const signOut = () => call('DELETE', 'session');

/** The attributes that switch off a button that is beyond the caller's role. */
export const needs = (role) =>
  ROLES.indexOf(caller.role) >= ROLES.indexOf(role) ? {} : { disabled: true, title: `This needs the role ${role}` };
