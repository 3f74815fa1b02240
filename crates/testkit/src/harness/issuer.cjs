// Runs oauth2-mock-server on a free port, prints its URL, and serves until its input is closed.
// It agrees to every authorization at once. Like a strict issuer, it takes a refresh token only once.
//
//   POST /test/settings   changes some of the settings below
//   GET /test/exchanges   lists the requests for tokens, with their answers

const { randomUUID } = require("node:crypto");
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");
const { OAuth2Issuer, OAuth2Service } = require(`${process.env.OG_OAUTH2_MOCK_SERVER}/node_modules/oauth2-mock-server`);

const settings = {
  /** Added to every token and to the user's information, such as `sub` and `email`. */
  claims: {},
  /** Laid over each answer with tokens, such as `expires_in`. */
  tokens: {},
  /** An error code with which to answer requests for tokens, such as `invalid_grant`. */
  tokenError: null,
  /** An error code with which to answer authorizations, such as `access_denied`. */
  authorizeError: null,
};
const exchanges = [];
const refreshTokens = new Set();

const issuer = new OAuth2Issuer();
const service = new OAuth2Service(issuer);

service.on("beforeTokenSigning", ({ payload }) => Object.assign(payload, { jti: randomUUID() }, settings.claims));
service.on("beforeUserinfo", ({ body }) => Object.assign(body, settings.claims));

service.on("beforeAuthorizeRedirect", ({ url }) => {
  if (!settings.authorizeError) return;
  url.searchParams.delete("code");
  url.searchParams.set("error", settings.authorizeError);
});

service.on("beforeResponse", (response, { body: form, headers }) => {
  const isSpent = form.grant_type === "refresh_token" && !refreshTokens.has(form.refresh_token);
  const error = settings.tokenError ?? (isSpent ? "invalid_grant" : null);
  if (error) {
    Object.assign(response, { statusCode: error === "server_error" ? 500 : 400, body: { error } });
  } else {
    Object.assign(response.body, settings.tokens);
    if (response.body.refresh_token) refreshTokens.delete(form.refresh_token);
    refreshTokens.add(response.body.refresh_token);
  }
  exchanges.push({ form, authorization: headers.authorization, answer: response.body });
});

const server = createServer(async (request, response) => {
  if (request.url === "/test/settings") response.end(JSON.stringify(Object.assign(settings, await json(request))));
  else if (request.url === "/test/exchanges") response.end(JSON.stringify(exchanges));
  else service.requestHandler(request, response);
});

server.listen(0, "127.0.0.1", async () => {
  await issuer.keys.generate("RS256");
  issuer.url = `http://127.0.0.1:${server.address().port}`;
  console.log(issuer.url);
});
process.stdin.on("end", () => process.exit()).resume();
