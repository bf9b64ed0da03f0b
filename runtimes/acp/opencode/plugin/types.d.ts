// The parts of OpenCode's terminal plugin API that this plugin uses. Checked against OpenCode 1.19.5.
// The package @opencode-ai/plugin has them all, but its types need the whole of OpenCode's interface library.

import type { EventEmitter } from "node:events";
import type { Json } from "./link.js";

export type Status = { type: "idle" | "busy" } | { type: "retry"; message: string };
export type Failure = { name: string; data?: { message?: string; statusCode?: number } };
export type Result<T> = { data?: T; error?: { message?: string; data?: { message?: string } } };

export interface MessageInfo {
  id: string;
  sessionID: string;
  role: "user" | "assistant";
  agent: string;
  time: { created: number; completed?: number };
  parentID?: string;
  providerID?: string;
  modelID?: string;
  finish?: string;
  error?: Failure;
  summary?: unknown;
}

export interface Part {
  id: string;
  sessionID: string;
  messageID: string;
  type: string;
  text?: string;
  synthetic?: boolean;
  tool?: string;
  state?: { status: string; input?: Json; output?: string; error?: string; metadata?: Json };
}

export type Message = { info: MessageInfo; parts: Part[] };
type Session = { directory: string; parentID?: string };
type Asked = { id: string; sessionID: string };
type Answered = { requestID: string; sessionID: string };
type Call<Input, Output> = (input: Input) => Promise<Result<Output>>;
type InSession = { sessionID: string };

interface Events {
  "message.updated": { info: MessageInfo };
  "message.part.updated": { part: Part };
  "message.part.delta": InSession & { partID: string; delta: string };
  "todo.updated": InSession & { todos: Json[] };
  "session.status": InSession & { status: Status };
  "session.error": { sessionID?: string; error?: Failure };
  "permission.asked": Asked;
  "permission.replied": Answered;
  "question.asked": Asked;
  "question.replied": Answered;
  "question.rejected": Answered;
}

export interface Api {
  client: {
    app: { agents(): Promise<Result<{ name: string; permission: Json[] }[]>> };
    permission: { reply: Call<{ requestID: string; reply: "once" | "reject"; message?: string }, boolean> };
    question: {
      reply: Call<{ requestID: string; answers: string[][] }, boolean>;
      reject: Call<{ requestID: string }, boolean>;
    };
    session: {
      abort: Call<InSession, boolean>;
      command: Call<InSession & Json & { agent: string; command: string; arguments: string }, Message>;
      get: Call<InSession, Session>;
      messages: Call<InSession & { limit: number }, Message[]>;
      prompt: Call<InSession & Json & { agent: string; parts: Json[] }, Message>;
      status(): Promise<Result<Record<string, Status>>>;
      summarize: Call<InSession & { providerID: string; modelID: string }, boolean>;
    };
  };
  event: { on<Type extends keyof Events>(type: Type, handler: (event: { properties: Events[Type] }) => void): void };
  keymap: { getCommands(query: { visibility: "registered" }): { name: string; title?: unknown }[] };
  lifecycle: { signal: AbortSignal; onDispose(dispose: () => Promise<void>): void };
  renderer: { keyInput: EventEmitter };
  route: { current: { name: string; params?: Json } };
  state: {
    path: { directory: string };
    provider: { id: string; models: Record<string, { limit: { context: number } }> }[];
    session: {
      get(id: string): Session | undefined;
      status(id: string): Status | undefined;
      permission(id: string): Asked[];
      question(id: string): Asked[];
    };
  };
}
