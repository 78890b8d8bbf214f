/** Callers that ask under one key while an answer is on its way all get that answer. */
export function sharing<T>(): (key: string, ask: () => Promise<T>) => Promise<T> {
  const underWay = new Map<string, Promise<T>>();
  return (key, ask) => {
    const answer = underWay.get(key) ?? ask().finally(() => underWay.delete(key));
    underWay.set(key, answer);
    return answer;
  };
}
