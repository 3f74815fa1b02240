// What the OpenAPI document describes.

/** Returns a test of whether a call, such as `GET /api/v1/me`, is one of its operations. */
export async function documentedCalls(server: string): Promise<(call: string) => boolean> {
  const response = await fetch(`${server}/api/v1/openapi.json`);
  const { paths } = (await response.json()) as { paths: Record<string, object> };
  const patterns = Object.entries(paths).map(
    ([path, methods]) => new RegExp(`^(${Object.keys(methods).join("|")}) ${path.replace(/\{\w+\}/g, "[^/]+")}$`, "i"),
  );
  return (call) => patterns.some((pattern) => pattern.test(call));
}
