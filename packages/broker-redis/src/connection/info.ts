/** One field of the text that `INFO` gives. */
export const infoField = (info: string, name: string): string | undefined =>
  new RegExp(`^${name}:(\\S+)`, "m").exec(info)?.[1];

/** Whether Redis's error says that it lacks the command, or that this user may not call it. */
export const isDenial = ({ message }: Error): boolean => /^NOPERM|unknown command/i.test(message);
