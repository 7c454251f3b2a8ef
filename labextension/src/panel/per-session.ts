import { Session } from '../kernel/session';

/** Gives each session one model, which outlives the components that show it. */
export function perSession<T>(Model: new (session: Session) => T): (session: Session) => T {
  const models = new WeakMap<Session, T>();
  return session => {
    if (!models.has(session)) {
      models.set(session, new Model(session));
    }
    return models.get(session)!;
  };
}
