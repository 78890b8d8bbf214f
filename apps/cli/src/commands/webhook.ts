import type { DeliveryView, WebhookEvent, WebhookView } from "@reshard/contract";
import { type Command, Option } from "commander";
import { answer, answerPage, paged } from "../answer.ts";
import { api, client, unchecked } from "../client.ts";
import { asksFirst } from "../confirm.ts";
import { decimal, fromVariable, list, readUrl, type UrlOptions } from "../options.ts";
import { tableOf } from "../print.ts";

interface WebhookOptions extends UrlOptions {
  secretEnv?: string;
  events?: WebhookEvent[];
  keyspace?: string;
  timeout?: number;
}

const describeWebhooks = tableOf<WebhookView>({
  NAME: "name",
  RECEIVER: "origin",
  KEYSPACE: ({ keyspace }) => keyspace ?? "(all)",
  EVENTS: ({ events }) => events.join(","),
  PENDING: "pending",
  "LAST ERROR": "lastError",
});

const describeDeliveries = tableOf<DeliveryView>({
  ID: "id",
  TYPE: "type",
  CREATED: "createdAt",
  STATE: "state",
  ATTEMPTS: "attempts",
  NEXT: "nextAttemptAt",
  "LAST ERROR": "lastError",
});

const withWebhookOptions = (command: Command) =>
  command
    .addOption(new Option("--url <url>", "the receiver's URL, if it holds no token").conflicts("urlEnv"))
    .option("--url-env <variable>", "read the URL from this environment variable")
    .option("--secret-env <variable>", "read the signing secret from this environment variable")
    .option("--events <list>", "some of move.switched, move.rolled-back and move.failed", list)
    .option("--keyspace <name>", 'only this keyspace\'s moves; "" for all')
    .option("--timeout <seconds>", "how long the receiver has to answer", decimal);

const MAKE_SECRET = 'To make a secret: export SECRET="whsec_$(openssl rand -base64 32)"';

async function webhookFields({ secretEnv, events, keyspace, timeout, ...rest }: WebhookOptions) {
  return {
    url: await readUrl(rest),
    secret: secretEnv === undefined ? undefined : fromVariable("--secret-env", secretEnv, MAKE_SECRET),
    events,
    keyspace: keyspace === "" ? null : keyspace,
    timeoutMs: timeout && Math.round(timeout * 1000),
  };
}

export function addWebhookCommands(program: Command): void {
  const webhook = program
    .command("webhook")
    .description("signed messages when a move switches, rolls back or fails");

  withWebhookOptions(webhook.command("add <name>").description("subscribe a receiver")).action(
    async (name, options) =>
      answer(
        webhook,
        api("POST /webhooks", { body: unchecked({ name, ...(await webhookFields(options)) }) }),
        describeWebhooks,
      ),
  );

  webhook
    .command("list")
    .description("list the webhooks")
    .action(() => answer(webhook, client().all("GET /webhooks"), describeWebhooks));

  webhook
    .command("show <name>")
    .description("show one webhook")
    .action((name) => answer(webhook, api("GET /webhooks/:name", { name }), describeWebhooks));

  withWebhookOptions(webhook.command("set <name>").description("change a webhook")).action(
    async (name, options) =>
      answer(
        webhook,
        api("PATCH /webhooks/:name", { name, body: await webhookFields(options) }),
        describeWebhooks,
      ),
  );

  asksFirst(webhook.command("remove <name>"), (name) => [
    `This removes webhook ${name}, with the messages that it has not delivered.`,
  ])
    .description("remove a webhook, with what it has not delivered")
    .action((name) =>
      answer(webhook, api("DELETE /webhooks/:name", { name }), () => [`removed webhook ${name}`]),
    );

  paged(webhook.command("deliveries <name>"))
    .description("list its messages, newest first")
    .action((name, page) =>
      answerPage(
        webhook,
        client().page("GET /webhooks/:name/deliveries", { name, query: page }),
        describeDeliveries,
      ),
    );

  webhook
    .command("retry <name>")
    .description("try its pending messages now")
    .action((name) => answer(webhook, api("POST /webhooks/:name/retry", { name }), describeWebhooks));

  webhook
    .command("test <name>")
    .description("send it a message of type webhook.test")
    .action((name) => answer(webhook, api("POST /webhooks/:name/test", { name }), describeDeliveries));
}
